"""How fast the two Transformers act, through `predict`."""

import time
from collections.abc import Callable
from statistics import median

import numpy as np

from tert_gym.config import check_integer
from tert_gym.robot import CONTROL_DT
from tert_zoo.benchmark.figure import Figure
from tert_zoo.threads import single_torch_thread
from tert_zoo.zoo import load

_MODELS = {"Stream": "tert-a1", "Window": "tert-a1-paper"}
_STEPS_PER_TURN = 3


def benchmark_policies(
    batch: int = 256, rounds: int = 20, progress: Callable[[float], None] = lambda done: None
) -> list[Figure]:
    """Each time is the median of `rounds` turns."""
    check_integer("rounds", rounds, 1, 1000)
    stream, window = _in_turns(batch, rounds, progress)
    with single_torch_thread():
        alone = _in_turns(1, rounds, lambda done: None)
    return [
        Figure(f"Stream step, batch of {batch}", 1e3 * median(stream), "ms"),
        Figure(f"Window step, batch of {batch}", 1e3 * median(window), "ms"),
        Figure("Stream's speed", median(window / stream), "× window"),
        *(
            Figure(f"{model} step, one robot on one core", 1e3 * median(times), f"ms of {1e3 * CONTROL_DT:.0f}")
            for model, times in zip(_MODELS, alone, strict=True)
        ),
    ]


def _in_turns(batch: int, rounds: int, progress: Callable[[float], None]) -> np.ndarray:
    """Seconds per step (models, rounds). A step costs the same whatever the history holds."""
    policies = [load(name) for name in _MODELS.values()]
    observation = np.random.default_rng(0).normal(0, 0.3, (batch, 48)).astype(np.float32)
    states = [policy.predict(observation)[1] for policy in policies]
    times = np.empty((len(policies), rounds))
    for turn in range(rounds):
        for index, policy in enumerate(policies):
            start = time.perf_counter()
            for _ in range(_STEPS_PER_TURN):
                _, states[index] = policy.predict(observation, states[index], deterministic=True)
            times[index, turn] = (time.perf_counter() - start) / _STEPS_PER_TURN
        progress((turn + 1) / rounds)
    return times
