// Written by `toldonce setup`, which will overwrite any change. `toldonce uninstall` removes it.
import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { readFile, stat } from "node:fs/promises"
import { resolve as resolvePath } from "node:path"

const COMMAND = [/* hook command */]
const PROCESS = `${process.pid}-${Date.now()}`
const DEADLINE_MS = 5000
const FILE_BYTES = 1_000_000
const NOT_ASKED = new Set([/* tools not asked about */])
const WRITING = new Set([/* tools that write */])
const TOLD_AFTER = new Set([/* tools after */])
const WITH_OUTPUT = new Set(["bash", "question"])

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
  const quietly = (promise) => Promise.resolve(promise).catch(() => {})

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

// OpenCode 2. Version 1 calls this too, with no tools or sessions.
const setup = async (ctx) => {
  if (!ctx.tool || !ctx.session) return
}

export default { id: "toldonce", server, setup }
