// Written by `toldonce setup`, which will overwrite any change. `toldonce uninstall` removes it.
import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { readFile, stat } from "node:fs/promises"
import { resolve as resolvePath } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

const COMMAND = [/* hook command */]
const PROCESS = `${process.pid}-${Date.now()}`
const DEADLINE_MS = 5000
const FILE_BYTES = 1_000_000
const NOT_ASKED = new Set([/* tools not asked about */])
const WRITING = new Set([/* tools that write */])
const TOLD_AFTER = new Set([/* tools after */])
const WITH_OUTPUT = new Set(["bash", "shell", "question"])
const NOTICE = "[toldonce] A line was shown to the user."

const quietly = (promise) => Promise.resolve(promise).catch(() => {})

// Never rejects: whatever happens to the hook command, the agent carries on.
const run = (payload) =>
  new Promise((resolve) => {
    const child = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "pipe", "ignore"], windowsHide: true })
    const chunks = []
    const finish = () => {
      clearTimeout(deadline)
      resolve(Buffer.concat(chunks).toString())
    }
    const deadline = setTimeout(() => {
      child.kill()
      finish()
    }, DEADLINE_MS)
    child.on("error", finish).on("close", finish)
    child.stdout.on("data", (chunk) => chunks.push(chunk))
    child.stdin.on("error", () => {}).end(JSON.stringify(payload))
  })
    .then((reply) => JSON.parse(reply))
    .catch(() => ({}))

// What a file was before a tool wrote it, which OpenCode does not say afterwards.
const stateOf = (path) =>
  stat(path)
    .then(async (file) => {
      const original = file.isFile() && file.size <= FILE_BYTES ? await readFile(path, "utf8") : undefined
      return { made: false, original }
    })
    .catch((error) => ({ made: error.code === "ENOENT" }))

// OpenCode 1
const server = async ({ directory, client }) => {
  const sessions = new Map()
  const created = new Set()
  let settings

  const session = (id) => {
    if (!sessions.has(id)) {
      const info = quietly(client?.session?.get?.({ path: { id } })).then((found) => found?.data ?? {})
      sessions.set(id, { info, files: new Map(), turn: Promise.resolve() })
    }
    return sessions.get(id)
  }

  // Events are not awaited by OpenCode, so a session's calls queue up to keep their order.
  const ask = (id, payload) => {
    const kept = session(id)
    kept.turn = kept.turn.then(async () => {
      const { parentID: parent, permission, title } = await kept.info
      // A session that another process began, and a fork, have a history that no hook has seen.
      const is_new = created.delete(id) && !/ \(fork #\d+\)$/.test(title)
      const reply = await run({ ...payload, directory, process: PROCESS, parent, permission, is_new, mode: kept.mode })
      if (reply.notice) quietly(client?.tui?.showToast?.({ body: { message: reply.notice, variant: "info" } }))
      return reply
    })
    return kept.turn
  }

  const handBack = async (id, event) => {
    const kept = session(id)
    const { said, continued } = kept
    kept.files.clear()
    if (said === undefined) return
    kept.said = undefined
    const reply = await ask(id, { event, said, continued })
    if (!reply.carry_on) return
    kept.continued = true
    const parts = [{ type: "text", text: reply.carry_on, synthetic: true }]
    await quietly(client?.session?.promptAsync?.({ path: { id }, body: { agent: kept.mode, model: kept.model, parts } }))
  }

  return {
    config: async (given) => {
      settings = given
    },

    "chat.message": async (input, output) => {
      const kept = session(input.sessionID)
      kept.mode = output.message.agent
      kept.model = output.message.model
      const parts = output.parts.filter((part) => part.type === "text")
      if (parts.some((part) => !part.synthetic)) kept.continued = false
      const { context } = await ask(input.sessionID, { input, output: { parts } })
      if (!context) return
      // Parts are ordered by id, and this one comes last.
      const last = output.parts.at(-1)?.id ?? "prt_"
      const id = `${last}${randomBytes(4).toString("hex")}`
      const place = { id, sessionID: input.sessionID, messageID: output.message.id }
      output.parts.push({ ...place, type: "text", text: context, synthetic: true })
    },

    "tool.execute.before": async (input, output) => {
      if (NOT_ASKED.has(input.tool) || input.tool.startsWith("toldonce_")) return
      const kept = session(input.sessionID)
      // What was said before a tool call does not close the turn.
      kept.said = ""
      const servers = settings && Object.keys(settings.mcp ?? {})
      const { hold } = await ask(input.sessionID, { input, output, servers })
      if (hold) throw new Error(hold)
      if (!WRITING.has(input.tool)) return
      kept.files.set(input.callID, await stateOf(resolvePath(directory, String(output.args?.filePath))))
    },

    "tool.execute.after": async (input, output) => {
      if (!TOLD_AFTER.has(input.tool)) return
      const result = { output: WITH_OUTPUT.has(input.tool) ? output.output : "", metadata: { exit: output.metadata?.exit } }
      const { files } = session(input.sessionID)
      const before = files.get(input.callID)
      files.delete(input.callID)
      const { context } = await ask(input.sessionID, { input, output: { ...result, ...before } })
      if (context) output.output += `\n\n${context}`
    },

    "experimental.session.compacting": async (input, output) => {
      const { context } = await ask(input.sessionID, { input, output: { context: [] } })
      if (context) output.context.push(context)
    },

    // After a compaction the agent may go on with no prompt, so the new briefing joins the system prompt.
    "experimental.chat.system.transform": async (input, output) => {
      const kept = sessions.get(input.sessionID)
      if (kept?.compacted) {
        kept.compacted = false
        kept.briefing = (await ask(input.sessionID, { input: { sessionID: input.sessionID } })).context
      }
      if (kept?.briefing) output.system.push(kept.briefing)
    },

    event: async ({ event }) => {
      const { sessionID: id, part } = event.properties ?? {}
      if (!id) return
      if (event.type === "session.created") {
        created.add(id)
      } else if (event.type === "message.part.updated" && part?.type === "text" && part.time?.end) {
        session(id).said = part.text
      } else if (event.type === "session.idle") {
        await handBack(id, event)
      } else if (event.type === "session.compacted") {
        const { said } = session(id)
        Object.assign(session(id), { compacted: true, said: undefined })
        await ask(id, { event, said })
      } else if (event.type === "session.error" || event.type === "session.deleted") {
        session(id).said = undefined
        await ask(id, { event })
      }
    },

    dispose: async () => {
      const type = "server.instance.disposed"
      await Promise.all([...sessions.keys()].map((id) => ask(id, { event: { type, properties: { sessionID: id } } })))
    },
  }
}

// OpenCode 2. It sends the payloads of version 1, so that one dialect reads both.
const setup = async (ctx) => {
  if (!ctx.tool || !ctx.session) return // version 1 calls this too
  const { directory } = ctx.location
  const sessions = new Map()

  const session = (id) => {
    if (!sessions.has(id)) {
      const info = quietly(ctx.session.get({ sessionID: id })).then((found) => found ?? {})
      sessions.set(id, { info, files: new Map(), notices: [], turn: Promise.resolve() })
    }
    return sessions.get(id)
  }

  const ask = (id, payload) => {
    const kept = session(id)
    kept.turn = kept.turn.then(async () => {
      const { parentID: parent, fork, tokens } = await kept.info
      const is_new = !kept.asked && !fork && tokens?.input === 0
      kept.asked = true
      const reply = await run({ ...payload, version: 2, directory, process: PROCESS, parent, is_new })
      if (reply.notice) kept.notices.push(reply.notice)
      return reply
    })
    return kept.turn
  }
  const report = (id, type, more, error) => ask(id, { ...more, event: { type, properties: { sessionID: id, error } } })

  // A synthetic message is never stored as the user's. The model reads its text, and the person its description.
  const add = (sessionID, text, more) => quietly(ctx.session.synthetic({ sessionID, text, resume: false, ...more }))
  const showNotices = async (id) => {
    for (const description of session(id).notices.splice(0)) await add(id, NOTICE, { description })
  }
  const hideNotices = (request) => {
    request.messages = request.messages.filter(({ role, content }) => role !== "user" || content[0]?.text !== NOTICE)
  }

  await ctx.session.hook("prompt", async (event) => {
    const { sessionID, prompt } = event
    session(sessionID).continued = false
    // An editor's prompt looks like one of `opencode run`, also in the history.
    if (ctx.app?.name === "acp") event.metadata = { ...event.metadata, toldonce: "typed" }
    const shape = { files: prompt.files && [], agents: prompt.agents && [], metadata: event.metadata }
    const parts = [{ type: "text", text: prompt.text }]
    const { context } = await ask(sessionID, { input: { sessionID }, output: { parts }, sent_with: shape })
    if (context) await add(sessionID, context)
    await showNotices(sessionID)
  })

  await ctx.tool.hook("execute.before", async ({ tool, sessionID, id, input: args }) => {
    if (NOT_ASKED.has(tool) || tool.startsWith("toldonce_")) return
    const servers = tool.includes("_") ? (await quietly(ctx.mcp.list()))?.data?.map(({ name }) => name) : undefined
    const { hold } = await ask(sessionID, { input: { tool, sessionID }, output: { args }, servers })
    await showNotices(sessionID)
    if (hold) throw new Error(hold)
    if (WRITING.has(tool)) session(sessionID).files.set(id, await stateOf(resolvePath(directory, String(args?.path))))
  })

  await ctx.tool.hook("execute.after", async (event) => {
    const { tool, sessionID, id, input: args, result } = event
    if (!TOLD_AFTER.has(tool) || event.status !== "completed") return
    const content = typeof result.content === "string" ? [{ type: "text", text: result.content }] : (result.content ?? [])
    const text = WITH_OUTPUT.has(tool) ? (content[0]?.text ?? "") : ""
    const { files } = session(sessionID)
    const { exit, timeout } = result.metadata ?? {}
    const output = { output: text, metadata: { exit, timeout }, ...files.get(id) }
    files.delete(id)
    const { context } = await ask(sessionID, { input: { tool, sessionID, args }, output })
    await showNotices(sessionID)
    if (context) event.result = { ...result, content: [...content, { type: "text", text: context }] }
  })

  await ctx.session.hook("experimental.idle", async ({ sessionID, background }) => {
    const kept = session(sessionID)
    kept.files.clear()
    const last = (await quietly(ctx.session.context({ sessionID })))?.findLast(({ type }) => type === "assistant")
    const said = last?.content.findLast(({ type }) => type === "text")?.text
    const waits = background?.some(({ kind }) => kind === "subagent")
    const { carry_on } = await report(sessionID, "session.idle", { said, waits, continued: kept.continued })
    if (!carry_on) return // a notice would wake the model now, so it waits for the end of the run
    kept.continued = true
    await showNotices(sessionID)
    await add(sessionID, carry_on, { resume: true })
  })

  await ctx.session.hook("compaction", async (request) => {
    const { sessionID } = request
    const kept = session(sessionID)
    hideNotices(request)
    kept.summarised = new Promise((resolve) => (kept.endSummary = resolve))
    const { context } = await ask(sessionID, { input: { sessionID }, output: { context: [] } })
    if (context) request.system.push({ type: "text", text: context })
  })

  await ctx.session.hook("context", async (request) => {
    const { sessionID } = request
    const kept = session(sessionID)
    hideNotices(request)
    // The event that ends a compaction may come after this hook.
    if (kept.summarised) await Promise.race([kept.summarised, sleep(DEADLINE_MS, null, { ref: false })])
    kept.summarised = undefined
    if (kept.compacted) {
      kept.compacted = false
      kept.briefing = (await ask(sessionID, { input: { sessionID } })).context
    }
    if (kept.briefing) request.system.push({ type: "text", text: kept.briefing })
  })

  const follow = async ({ type, data }) => {
    const id = data?.sessionID
    const kept = sessions.get(id) // the events of other folders come here too
    if (!kept) return
    if (type === "session.compaction.ended") {
      kept.compacted = true
      report(id, "session.compacted", { said: data.text })
    } else if (type === "session.execution.interrupted" && data.reason === "user") {
      report(id, "session.error", {}, { name: "MessageAbortedError" })
    } else if (type === "session.execution.succeeded") {
      await showNotices(id)
    } else if (type === "session.deleted") {
      await report(id, type)
      sessions.delete(id)
    }
    if (/^session\.(compaction\.(ended|failed)|execution\.(failed|interrupted))$/.test(type)) kept.endSummary?.()
  }
  const stop = new AbortController()
  const listen = async () => {
    for await (const event of ctx.event.subscribe({ signal: stop.signal })) quietly(follow(event))
  }
  quietly(listen())

  return async () => {
    stop.abort()
    await Promise.all([...sessions.keys()].map((id) => report(id, "server.instance.disposed")))
  }
}

export default { id: "toldonce", server, setup }
