import os
from pathlib import Path

import gymnasium as gym
import pytest

import tert_gym  # noqa: F401
from tert_gym.backends import BACKENDS
from tert_gym.config import Options
from tert_gym.task import Task
from tests.helpers import seed_all


@pytest.fixture(params=list(BACKENDS))
def backend(request):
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


@pytest.fixture(scope="session")
def reference_weights():
    path = os.environ.get("TERT_REFERENCE_POLICY")
    if not path:
        pytest.skip("TERT_REFERENCE_POLICY does not name the reference policy's safetensors file")
    return Path(path).resolve()
