"""Every test gets a scratch HOME and a clean environment."""

import logging
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Agent, Installed, make_repository
from toldonce import Memory
from toldonce.clients.description import use_folder_variables
from toldonce.delivery import standing
from toldonce.runtime import Runtime

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# The model is the one thing shared with the machine: it is large, and tests only read it.
MODEL_CACHE = os.environ.get("HF_HUB_CACHE") or str(
    Path(os.environ.get("HF_HOME") or Path.home() / ".cache/huggingface") / "hub"
)
KEPT = ("CI", "LANG", "TMPDIR", "HF_HUB_", "SSL_CERT_", "NODE_EXTRA_CA", "PYTEST_", "TOLDONCE_TEST_", "PIP_", "UV_")
if os.name == "nt":
    KEPT += ("SYSTEM", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "PROGRAM", "PROCESSOR_", "USERNAME", "USERDOMAIN")
NOT_HERE = {"linux": set(), "win32": {"linux", "posix"}}.get(sys.platform, {"linux"})
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def pytest_configure(config):
    # A run in the background inherits these as ignored, and would pass that on to the programs under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    if hasattr(config, "workerinput"):
        return
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        if not try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", name, cache_dir=MODEL_CACHE):
            hf_hub_download("Xenova/all-MiniLM-L6-v2", name, cache_dir=MODEL_CACHE)


def pytest_collection_modifyitems(config, items):
    """Deselect the tests that are marked for another system."""
    if others := [item for item in items if NOT_HERE & {marker.name for marker in item.iter_markers()}]:
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    folder = tmp_path / "user"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    if os.name == "nt":
        for name, below in {"USERPROFILE": "", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}.items():
            monkeypatch.setenv(name, str(folder / below))
    monkeypatch.setenv("PATH", PATH)
    monkeypatch.setenv("HF_HUB_CACHE", MODEL_CACHE)
    monkeypatch.setenv("TOLDONCE_PORT", "0")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(autouse=True)
def no_unexpected_fault(request, tmp_path, user_home):
    """Hooks and jobs log a crash and stay silent, which must not pass for the silence that a test expects."""
    in_this_process, logger = [], logging.getLogger("toldonce.faults")
    handler = logging.Handler()
    handler.emit = lambda record: in_this_process.append(record.getMessage())
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    yield
    logger.removeHandler(handler)
    logs = "".join(log.read_text(errors="replace") for log in tmp_path.rglob("daemon.log*") if log.is_file())
    expected = [pattern for marker in request.node.iter_markers("faults") for pattern in marker.args]
    faults = [*in_this_process, *filter(str.strip, re.split(r"(?m)^(?=\S)", logs))]
    if unexpected := [fault for fault in faults if not any(re.search(pattern, fault) for pattern in expected)]:
        pytest.fail(
            "Faults were logged. If one is meant, name it in `@pytest.mark.faults`:\n" + "".join(unexpected[:5])
        )


@pytest.fixture(autouse=True)
def clients_follow_the_environment():
    """A daemon's part that ran in this process has left it going by that home's `setup`."""
    use_folder_variables({})


@pytest.fixture(autouse=True)
def entries_wait_for_their_moment(request, monkeypatch):
    """A test's few entries stand for a memory too large for the briefing, unless it is marked `reads_out`."""
    if not request.node.get_closest_marker("reads_out"):
        monkeypatch.setattr(standing, "READ_OUT_CHARACTERS", 0)
        monkeypatch.setattr(standing, "MOST_HABITS", 0)


@pytest.fixture
def home(user_home):
    """The default TOLDONCE_HOME. It does not exist until something is stored."""
    return user_home / ".toldonce"


@pytest.fixture
def project(tmp_path):
    return make_repository(tmp_path / "shop")


@pytest.fixture
def memory(home, project):
    with Memory(home=home, project=project) as opened:
        yield opened


@pytest.fixture
def runtime(home):
    with Runtime(home) as opened:
        yield opened


@pytest.fixture
def agent(runtime, project):
    """A Claude Code session whose hook payloads are answered in this process."""
    return Agent(runtime, project)


@pytest.fixture
def toldonce(home, project):
    """The installed commands, run in the project. A daemon that they start is stopped afterwards."""
    installed = Installed(home, project)
    yield installed
    installed.stop_daemon()
