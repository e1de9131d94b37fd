"""Chromium, on the sample memory, served by an installed wheel that was built from the sdist."""

import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.conftest import MODEL_CACHE
from tests.web.chromium import on_the_map, star, watched_page
from tests.web.wheels import build, install

VIEWS = {"Entries": "drop-old-android", "Today": "The briefing", "Board": "Doing", "Review": "Evidence"}
VIEWS |= {"Sessions": "claude-code", "Audit": "Which rules", "Measure": "Corrections"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The `toldonce` command of an installed wheel."""
    if not (shutil.which("chromium") and shutil.which("npm")):
        pytest.skip("Chromium and npm are needed.")
    folder = tmp_path_factory.mktemp("wheel")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))  # this runs before any test has its scratch HOME
        # The wheel gets no npm: the sdist must have brought the libraries along.
        return install(build(folder, through_sdist=True, path=""), folder / "venv") / "toldonce"


@pytest.fixture(scope="module")
def sample_home(program, tmp_path_factory):
    """The sample memory, made once."""
    folder = str(tmp_path_factory.mktemp("sample"))
    environment = {"HOME": folder, "TMPDIR": folder, "PATH": os.environ["PATH"], "HF_HUB_CACHE": MODEL_CACHE}
    printed = subprocess.check_output([program, "demo", "--memory"], env=environment, cwd=folder, text=True)
    return re.search(r"--home (\S+) ui", printed)[1]


@pytest.fixture
def sample(program, sample_home, home):
    """Runs the installed command on the test's own copy of the sample memory."""

    def run(*arguments):
        return subprocess.check_output([program, "--home", home, *arguments], text=True).strip()

    shutil.copytree(sample_home, home)
    yield run
    run("daemon", "stop")


@pytest.fixture
def page(browser, sample):
    with watched_page(browser, sample("ui", "--no-browser")) as opened:
        yield opened


def test_the_map_is_read_searched_and_filtered(page):
    assert on_the_map(page, "renderer.sigma.getGraph().order") > 150
    assert on_the_map(page, "data.bridges.length") > 5
    assert on_the_map(page, f"{star('export-locks-orders')}.stale")
    expect(page.locator("#names button")).to_have_count(5)
    page.locator("#graph").click(position=on_the_map(page, f"renderer.sigma.graphToViewport({star('money-in-cents')})"))
    expect(page.locator("#preview")).to_contain_text("Money is an integer of cents")
    page.keyboard.press("Escape")
    page.keyboard.press("+")
    page.keyboard.press("ArrowRight")
    assert on_the_map(page, "renderer.camera.x") > 0.5

    page.keyboard.press("/")
    page.keyboard.type("billed two times")
    page.locator("#found a", has_text="customers-charged-twice").press("Enter")
    expect(page.locator("#preview h2")).to_have_text("customers-charged-twice")
    page.fill("#search", "")
    page.click("[data-value=rejection]")
    assert on_the_map(page, "[...new Set([...renderer.shapedStars].map((star) => star.kind))]") == ["rejection"]
    page.click("#unfilter")
    expect(page.locator("#unfilter")).to_be_hidden()


def test_time_and_chains_play(page):
    states = f"[{star('sessions-in-memory')}.status, {star('sessions-in-redis')}.isShown]"
    assert on_the_map(page, states) == ["replaced", True]
    page.fill("#day", str(on_the_map(page, "data.today - 100")))
    assert on_the_map(page, states) == ["active", False]
    page.fill("#day", str(on_the_map(page, "data.today - 10")))
    page.click("#grow")
    expect(page.locator("#date")).to_have_text("Today")

    page.get_by_label("Play why-integer-cents").click()
    expect(page.locator("#step")).to_contain_text(re.compile("Step [2-6] of 6"))
    for _ in range(5):
        page.click("#step-on")
    expect(page.locator("#preview h2")).to_have_text("money-in-cents")


def test_the_layout_is_stable(page, sample):
    places = """Object.fromEntries(renderer.backdrop.constellations.flatMap(({ x, y, members }) =>
        members.map((star) => [star.id, [star.x - x, star.y - y].map((offset) => offset.toFixed(4))])))"""
    before = on_the_map(page, places)
    sample("remember", "observation", "Carts expire after a week.", "--project", "analytics")
    sample("link", "no-graphql", "grew_from", "uv-not-pip", "--weight", "1", "--project", "shop")
    page.reload()
    after = on_the_map(page, places)
    assert len(after) == len(before) + 1
    assert {id: after[id] for id in before} == before


def open_entry(page, name):
    """Go from the map to an entry's page."""
    page.wait_for_selector("#graph[aria-busy=false]")
    page.fill("#search", name)
    page.locator("#found a", has=page.get_by_text(name, exact=True)).first.click()
    page.get_by_text("Open its page").click()


def test_an_entry_is_changed(page):
    open_entry(page, "money-in-cents")
    page.get_by_role("link", name="Edit", exact=True).click()
    page.fill("[name=text]", "Money is an integer of **minor units**.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".lead strong")).to_have_text("minor units")
    expect(page.locator(".diff").first.locator("dt")).to_have_text(["text"])
    page.get_by_role("button", name="Forget", exact=True).click()
    page.keyboard.type("a trial\n")
    page.get_by_role("button", name="Bring back").click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()


def test_an_entry_is_replaced(page):
    open_entry(page, "uv-not-pip")
    page.get_by_role("button", name="Replace", exact=True).click()
    page.get_by_role("link", name="Write a new entry").click()
    expect(page.locator(".notice.bad")).to_contain_text("The old entry forbids")
    page.get_by_label("What holds now").fill("Install packages with pixi.")
    page.get_by_label("Commands it forbids").fill("uv add")
    page.get_by_role("button", name="Replace").click()
    expect(page.locator(".lead")).to_have_text("Install packages with pixi.")
    expect(page.locator(".field-forbids li")).to_have_text(["uv add"])


def test_a_moment_is_tried(page):
    page.get_by_role("link", name="Today", exact=True).click()
    page.get_by_label("Project shown").select_option("shop")
    expect(page.locator("h1")).to_have_text("Today in shop")
    page.get_by_label("Command").fill("pip install httpx")
    page.keyboard.press("Enter")
    expect(page.locator("#primed")).to_contain_text("[uv-not-pip]")


def test_a_task_is_dragged(page):
    page.get_by_role("link", name="Board", exact=True).click()
    page.locator(".task", has_text="rotate-webhook-secret").drag_to(
        page.locator("#done"), source_position={"x": 5, "y": 5}
    )
    expect(page.locator("[data-lane=done]")).to_contain_text("rotate-webhook-secret")


def test_a_proposal_is_accepted(page):
    page.get_by_role("link", name="Review", exact=True).click()
    page.locator(".proposal", has_text="freeze-the-clock").get_by_role("button", name="Accept").click()
    expect(page.get_by_role("status")).to_contain_text("Accepted proposal")


def test_a_session_is_read(page):
    page.get_by_role("link", name="Sessions", exact=True).click()
    page.locator("a.session").first.click()
    expect(page.locator(".timeline")).to_contain_text("Briefing")


def test_every_view_fits_a_phone_in_the_dark(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.click("#theme")
    for view, words in (VIEWS | {"Map": "Saved reasoning"}).items():
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator("[aria-current]")).to_have_text(view)
        expect(page.locator("main")).to_contain_text(words)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
        assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
    assert on_the_map(page, "renderer.isDark")
