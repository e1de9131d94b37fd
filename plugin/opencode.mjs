// OpenCode's entry. It starts the bootstrap, and then loads the same plugin that `toldonce setup` would write.
import { execFile } from "node:child_process"
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"

const HERE = dirname(fileURLToPath(import.meta.url))
const RUN = join(HERE, "run")
const DATA = join(homedir(), ".local/share/toldonce")
const COMMANDS = JSON.parse(readFileSync(join(HERE, "opencode/commands.json"), "utf8"))
const SERVER = { type: "local", command: ["sh", RUN, "mcp", "opencode"] }
const SHOWN = "[toldonce] The user was shown how the installation stands."
const NO_SHELL = "toldonce: This plugin needs `sh`. On Windows, install toldonce and run `toldonce setup` instead."

const attempt = (action) => {
  try {
    return action()
  } catch {}
}

// Resolves to a line for the person, if there is one.
const start = () =>
  new Promise((resolve) => {
    execFile("sh", [RUN, "start", "opencode"], { timeout: 15_000, windowsHide: true }, (error, output) => {
      attempt(() => writeFileSync(join(DATA, "opencode-root"), `${HERE}/`))
      resolve(error?.code === "ENOENT" ? NO_SHELL : attempt(() => JSON.parse(output).systemMessage))
    })
  })

// Until the package is installed, `run` notes a pause. Resolves to its line for the person.
const notePause = (directory, prompt) =>
  new Promise((resolve) => {
    if (existsSync(join(DATA, "hook")) || !/^\/toldonce:(pause|resume)/.test(prompt)) return resolve()
    const answered = (_, output) => resolve(attempt(() => JSON.parse(output).systemMessage))
    const child = execFile("sh", [RUN, "prompt", "opencode"], { cwd: directory, timeout: 15_000 }, answered)
    child.stdin.on("error", () => {}).end(JSON.stringify({ prompt }))
  })

const take = (name) =>
  attempt(() => {
    const line = JSON.parse(`"${readFileSync(join(DATA, name), "utf8").trim()}"`)
    rmSync(join(DATA, name))
    return line
  })

const takeNews = () => {
  const news = ["news", "unsaved"].map(take).filter(Boolean).join(" ")
  return news ? `toldonce: ${news}` : undefined
}

// Whether OpenCode also loads a file from `toldonce setup`, whose program is still there.
const isSetUp = (directory) => {
  const folders = [join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode")]
  for (let folder = directory; ; folder = dirname(folder)) {
    folders.push(join(folder, ".opencode"))
    if (folder === dirname(folder) || existsSync(join(folder, ".git"))) break
  }
  const commandIn = (folder) => readFileSync(join(folder, "plugins/toldonce.js"), "utf8").match(/^const COMMAND = (.*)/m)
  return folders.some((folder) => attempt(() => existsSync(JSON.parse(commandIn(folder)[1])[0])))
}

// Returns a function that hands the installed plugin to `use`, once, as soon as there is one.
const whenInstalled = (directory, use) => {
  let loading = isSetUp(directory) ? Promise.resolve() : undefined
  return () => {
    if (!loading && existsSync(join(DATA, "hook"))) {
      loading = import(pathToFileURL(join(DATA, "opencode.mjs")).href).then((file) => use(file.default)).catch(() => {})
    }
    return loading
  }
}

const server = async (input) => {
  let first = await start()
  let settings, installed
  const own = {
    config: async (given) => {
      settings = given
      given.mcp = { toldonce: SERVER, ...given.mcp }
      given.command = { ...COMMANDS, ...given.command }
      await installed?.config?.(given)
    },
    // A toast at the start would come before there is a screen.
    "chat.message": async (...given) => {
      const typed = given[1]?.parts?.find((part) => part.type === "text" && !part.synthetic)
      const paused = await notePause(input.directory, typed?.text)
      await load()
      const message = paused ?? takeNews() ?? first
      first = undefined
      if (message) Promise.resolve(input.client?.tui?.showToast?.({ body: { message, variant: "info" } })).catch(() => {})
      await installed?.["chat.message"]?.(...given)
    },
  }
  // OpenCode looks a hook up each time, so those that are added later count.
  const hooks = { ...own }
  const load = whenInstalled(input.directory, async (plugin) => {
    installed = await plugin.server(input)
    if (settings) await installed.config?.(settings)
    Object.assign(hooks, installed, own)
  })
  await load()
  return hooks
}

// Version 2 calls only this. Version 1 calls it too, without `tool` and `session`.
const setup = async (ctx) => {
  if (!ctx.tool || !ctx.session) return
  let first = await start()
  let dispose
  await ctx.mcp.transform((servers) => void (servers.get("toldonce") || servers.set("toldonce", SERVER)))
  await ctx.command.transform((commands) => {
    for (const [name, { description, template }] of Object.entries(COMMANDS)) {
      const execute = ({ sessionID, prompt, delivery }) =>
        ctx.session.prompt({ sessionID, delivery, text: template.replace("$ARGUMENTS", () => prompt.text) })
      commands.add({ name, description, execute })
    }
  })
  const load = whenInstalled(ctx.location.directory, async (plugin) => (dispose = await plugin.setup(ctx)))
  await load()
  // It has no toasts. The person reads a synthetic message's description, and the model its text.
  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    const paused = await notePause(ctx.location.directory, prompt?.text)
    await load()
    const description = paused ?? takeNews() ?? first
    first = undefined
    if (description) await ctx.session.synthetic({ sessionID, text: SHOWN, description, resume: false }).catch(() => {})
  })
  return () => dispose?.()
}

export default { id: "toldonce-plugin", server, setup }
