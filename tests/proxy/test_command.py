"""`toldonce proxy`, as installed."""

import re
import subprocess

import openai
import pytest

from tests.proxy.running import ABOUT_UV, teach, user


@pytest.mark.parametrize("by_settings", [False, True])
def test_it_serves_and_records_until_it_is_stopped(toldonce, memory, upstream, project, home, by_settings):
    teach(memory)
    options = ["--port", "0", "--upstream", f"{upstream.url}/v1/"]
    if by_settings:
        (home / "config.toml").write_text(f'[proxy]\nport = 0\nupstream = "{upstream.url}"\nproject = "shop"\n')
    command = ["toldonce", "proxy", *([] if by_settings else options)]
    with subprocess.Popen(command, cwd=home if by_settings else project, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://[\d.:]+", process.stdout.readline())[0]
            client = openai.OpenAI(base_url=f"{address}/v1", api_key="none")
            client.chat.completions.create(model="m", messages=[user(ABOUT_UV)])
        finally:
            process.terminate()
    assert process.returncode == 0
    assert b"[uv-not-pip]" in upstream.last.raw
    assert memory.recall(query="httpx", kind="turn").hits[0].text == ABOUT_UV


def test_bad_input_is_named(toldonce, upstream, home):
    port = upstream.url.rpartition(":")[2]
    for options, cause in (
        (["--port", "0", "--upstream", upstream.url.removeprefix("http://")], "--upstream must be"),
        (["--port", "70000", "--upstream", upstream.url], "0 to 65535"),
        (["--port", port, "--upstream", upstream.url], "is the upstream's"),
        (["--port", "0", "--upstream", upstream.url, "--project", "typo"], "No project is named"),
    ):
        assert cause in toldonce("proxy", *options, expect=2).stderr
    (home / "config.toml").write_text('[proxy]\napp_origins = ["https://page.example"]\n')
    assert "app_origins" in toldonce("proxy", "--port", "0", "--upstream", upstream.url, expect=2).stderr
