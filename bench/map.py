"""How soon the map is usable: `python -m bench.map FOLDER [--entries 10000 100000]`.

Each run is a new headless Chromium with software WebGL. The clock runs from following the sign-in link until the
first frame is on the screen.

The store has a year of entries in four projects, seven in ten with a link. The browser starts with an empty cache.
Most of the time is there at any size, much of it software WebGL compiling its shaders.
"""

import argparse
import os
import random
import shutil
import statistics
import time
from pathlib import Path

from playwright.sync_api import Playwright, sync_playwright

from bench.corpus import Corpus
from bench.stage import Stage
from toldonce.model import times
from toldonce.model.entry import Content
from toldonce.model.link import Link
from toldonce.runtime import Runtime
from toldonce.store.sqlite.files import new_id

_PROJECTS = {"large": 0.5, "middling": 0.25, "small": 0.15, "tiny": 0.1}
_LINK_TYPES = ["grew_from"] * 6 + ["part_of"] * 2 + ["confirms", "blocks"]
_SETTLING_SECONDS = 2  # a new Chromium spends a second of processor time on pages of its own
_NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def fill(home: Path, count: int) -> None:
    """Write a year of entries in four projects. Seven in ten link to a recent one, a few in another project."""
    pick, start = random.Random(1), times.shifted(times.now(), days=-365)
    with Runtime(home) as runtime, runtime.store.transaction():
        store = runtime.store
        written: dict[str, list[str]] = {store.projects.create(name).id: [] for name in _PROJECTS}
        for number, fields in enumerate(Corpus(1).entries(count)):
            project = pick.choices(list(written), _PROJECTS.values())[0]
            at = times.shifted(start, days=365 * number / count)
            layer = pick.choices(["core", "hot", "warm", "cold"], [1, 14, 30, 55])[0]
            entry = store.write.add(project, Content(**fields), author="agent", created=at, layer=layer)
            earlier = written[project if pick.random() < 0.995 else pick.choice(list(written))][-30:]
            if earlier and pick.random() < 0.7:
                ends = {"source": entry.id, "type": pick.choice(_LINK_TYPES), "target": pick.choice(earlier)}
                store.links.receive(Link(id=new_id(), **ends, weight=0.7, author="agent", origin=None, created=at))
            written[project].append(entry.id)


def time_one_run(playwright: Playwright, url: str) -> dict[str, float]:
    """Return the seconds that each step takes in a new browser, by the clock and on the processor."""
    options = ["--disable-background-networking", "--enable-unsafe-swiftshader"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    inspector = browser.new_browser_cdp_session()

    def processor_seconds() -> float:
        return sum(process["cpuTime"] for process in inspector.send("SystemInfo.getProcessInfo")["processInfo"])

    time.sleep(_SETTLING_SECONDS)
    seconds = {}
    for name, act, selector in (
        ("usable", lambda: page.goto(url), "#graph[aria-busy=false]"),
        ("filter", lambda: page.click("[data-value=rule]"), "#unfilter"),
        ("a day back", lambda: page.press("#day", "ArrowLeft"), "#date:not(:text('Today'))"),
        ("read", lambda: page.press("#graph", "n"), "#preview h2"),
    ):
        spent, started = processor_seconds(), time.perf_counter()
        act()
        page.wait_for_selector(selector)
        page.evaluate(_NEXT_FRAME)
        seconds[name] = time.perf_counter() - started
        seconds[f"{name} (processor)"] = processor_seconds() - spent
    browser.close()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the memories, which later runs reuse")
    parser.add_argument("--entries", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    for count in given.entries:
        stage = Stage(given.folder / str(count))
        if not stage.home.exists():
            stage.home.mkdir()
            # The map needs no vectors, and embedding them in the background would take the browser's cores.
            (stage.home / "config.toml").write_text('[search]\nmodel = "none"\n')
            fill(stage.home, count)
        try:
            url = stage.toldonce("ui", "--no-browser").strip()
            with sync_playwright() as playwright:
                runs = [time_one_run(playwright, url) for _ in range(given.runs)]
        finally:
            stage.toldonce("daemon", "stop")
        medians = (f"{name} {statistics.median(run[name] for run in runs):.2f} s" for name in runs[0])
        print(f"{count:>7,} entries, load {os.getloadavg()[0]:.1f}: {', '.join(medians)}", flush=True)


if __name__ == "__main__":
    main()
