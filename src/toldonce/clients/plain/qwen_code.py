"""Qwen Code as a plain model. Its safe mode keeps the login and the model, and loads nothing else of the user's."""

import json
import re
from typing import Any

from toldonce.clients import qwen_code
from toldonce.clients.loading.files import json_settings, setting
from toldonce.clients.plain.driver import SYSTEM_PROMPT, Driver, server_at
from toldonce.clients.plain.gemini_cli import variable_of
from toldonce.clients.transcripts.reader import json_or_none
from toldonce.model.plain_model import Destination, ModelFailure

# It has no switch for all tools. One that a later version adds would be offered, but no call is allowed.
_TOOLS = """agent artifact ask_user_question create_sub_session cron_create cron_delete cron_list edit enter_plan_mode
enter_worktree exec exit_plan_mode exit_worktree get_goal glob grep_search image_gen list_agents list_directory
loop_wakeup lsp monitor notebook_edit propose_goal read_file read_mcp_resource record_artifact record_source
report_findings run_shell_command save_memory send_message skill task_create task_list task_stop task_update todo_write
tool_call tool_search update_goal web_fetch web_search workflow write_file zoom_image"""
_PLAIN = ["--safe-mode", "--max-tool-calls=0", f"--exclude-tools={','.join(_TOOLS.split())}", "--no-chat-recording"]


class QwenCodeDriver(Driver):
    title, program, login = "Qwen Code", "qwen", "qwen"

    def destination(self) -> Destination:
        settings = json_settings(qwen_code.user_folder() / "settings.json")

        def first(*keys: str) -> Any:
            return next(iter(setting(settings, *keys)), None)

        def variable(name: str) -> Any:
            return variable_of(qwen_code.user_folder(), name) or first("env", name)

        kind = str(first("security", "auth", "selectedType") or "openai")
        model = self.model or first("model", "name") or variable(f"{kind.upper()}_MODEL")
        listed = providers if isinstance(providers := first("modelProviders", kind), list) else []
        urls = setting([each for each in listed if setting([each], "id") == [model]], "baseUrl")
        url_variable = "GOOGLE_GEMINI_BASE_URL" if kind == "gemini" else f"{kind.upper()}_BASE_URL"
        url = next(iter(urls), None) or variable(url_variable) or first("security", "auth", "baseUrl")
        vendor = server_at(url) or f"the provider that it is set to ({kind})"
        return Destination(self.title, vendor, "the account that it is logged in to", str(model) if model else None)

    def call(self, prompt: str) -> str:
        model = self.destination().model
        defaults = {"model": {"generationConfig": {"maxRetries": 0}}}
        variables = {
            "QWEN_RUNTIME_DIR": str(self.folder / "runtime"),
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH": self.file("defaults.json", json.dumps(defaults)),
            "QWEN_CODE_NO_RELAUNCH": "true",
            "QWEN_CODE_UNATTENDED_RETRY": "",
            "NO_BROWSER": "true",
        }
        arguments = [*_PLAIN, *([f"--model={model}"] if model else []), "--system-prompt", SYSTEM_PROMPT, "-o", "json"]
        # `@file` would send that file.
        done = self.run(arguments, variables, prompt.replace("@", "\\@"))
        if "Unknown argument" in done.errors:
            raise ModelFailure("error", "This version of Qwen Code cannot be run without tools. Upgrade it.")
        messages = json_or_none(done.output)
        result = messages[-1] if isinstance(messages, list) and messages and isinstance(messages[-1], dict) else {}
        text = str(result.get("result") or "")
        if done.code or result.get("is_error") or not result or text.startswith("[API Error"):
            said = str(next(iter(setting([result], "error", "message")), None) or text or done.errors)
            # It reports a vendor's refusal as an empty answer.
            raise self.failure(said, "unusable answer" if "empty response" in said else None)
        return re.sub(r"\\{1,2}@", "@", text)
