"""A server on a free port, and a page of Chromium that may meet no error."""

import socket
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvicorn

# The map's own objects, for what is drawn and so is in no element.
_ON_THE_MAP = "async () => {{ const {{ data, renderer }} = await (await import('/ui/static/map.js')).page; return {} }}"


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        config = uvicorn.Config(app, log_config=None, ws="none", lifespan="off", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def watched_page(browser, url):
    faults = []

    def note(message):
        # A refused form or sign-in is a page with its own status, which Chromium logs.
        is_own_status = "status of 4" in message.text and "/static/" not in message.location["url"]
        if message.type == "error" and not is_own_status:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1200, "height": 800}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.set_default_timeout(30_000)
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: urlsplit(sent.url).netloc != urlsplit(url).netloc and faults.append(sent.url))
        page.goto(url)
        yield page
    assert not faults


def on_the_map(page, expression):
    page.wait_for_selector("#graph[aria-busy=false]")
    return page.evaluate(_ON_THE_MAP.format(expression))


def star(name):
    return f"data.stars.find((star) => star.name === '{name}')"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
