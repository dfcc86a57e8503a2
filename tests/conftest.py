import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import pytest

from tert_gym import registry
from tert_gym.config import Options
from tert_gym.task import Task
from tests.helpers import PLUGIN, seed_all
from tests.hub_server import Hub

# The Hub client reads these when it is imported. No test, or process that one starts, can reach the real Hub.
HUB, HF_HOME = Hub(), tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
    del os.environ[name]
os.environ.update(HF_ENDPOINT=HUB.url, HF_HOME=HF_HOME.name, HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1")


@pytest.fixture
def hub(tmp_path, tmp_path_factory, monkeypatch):
    """An empty Hub, an empty cache and an empty working folder."""
    HUB.clear()
    monkeypatch.setenv("HF_HUB_CACHE", cache := str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", cache)
    monkeypatch.chdir(tmp_path)
    return HUB


@pytest.fixture(autouse=True)
def forget_registrations(monkeypatch):
    monkeypatch.setattr(registry, "_added", {})


@pytest.fixture
def plugin():
    runpy.run_path(PLUGIN)


@pytest.fixture(params=["mujoco", "pybullet"])
def backend(request):
    return request.param


@pytest.fixture(params=["mujoco", "numba", "pybullet", "warp"])
def any_backend(request):
    """For the conformance suite. Isaac Gym's double takes its checks in test_isaacgym.py."""
    return request.param


@pytest.fixture
def closing():
    """Closes whatever it is given when the test ends."""
    opened = []
    yield lambda thing: opened.append(thing) or thing
    for thing in opened:
        thing.close()


@pytest.fixture
def make_task(closing):
    def make(count=1, max_episode_steps=None, seed=0, **options):
        return seed_all(closing(Task(count, Options(**options), max_episode_steps)), seed)

    return make


@pytest.fixture
def make_env(closing):
    return lambda env_id="TertA1-Mixed-v0", **options: closing(gym.make(env_id, **options))


@pytest.fixture
def robots(closing):
    """Makes an SB3 batch of four on flat ground."""
    import tert_zoo  # which imports the Hub client, so not before the variables above are set

    return lambda **options: closing(tert_zoo.make_vec_env("TertA1-Flat-v0", 4, seed=0, **options))


@pytest.fixture(scope="session")
def reference_weights():
    path = os.environ.get("TERT_REFERENCE_POLICY")
    if not path:
        pytest.skip("TERT_REFERENCE_POLICY does not name the reference policy's safetensors file")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def opengl():
    """Skips where the machine cannot draw, but never in CI, which installs what it takes."""
    code = (
        "import gymnasium as g; e = g.make('tert_gym:TertA1-Flat-v0', render_mode='rgb_array'); e.reset(); e.render()"
    )
    tried = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if "cannot render" in tried.stderr and not os.environ.get("CI"):
        pytest.skip("this machine has no OpenGL")


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, which draws in software and contacts nobody of its own accord."""
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])
        yield chromium
        chromium.close()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a whole file, for its fixtures. One takes all of Warp's tests, so that it compiles once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("warp" if "warp" in item.name else item.path.stem))
