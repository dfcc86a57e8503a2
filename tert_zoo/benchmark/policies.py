"""How fast the two Transformers act through `predict`, and the stream model in onnxruntime."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

from tert_gym.checks import check_integer
from tert_gym.robot import CONTROL_DT
from tert_zoo.benchmark.figure import Figure
from tert_zoo.interop.export import onnx_bytes
from tert_zoo.interop.onnx_policy import OnnxPolicy
from tert_zoo.threads import single_torch_thread
from tert_zoo.zoo import load

_MODELS = {"Stream": "tert-a1", "Window": "tert-a1-paper"}
_STEPS_PER_TURN = 3


def benchmark_policies(
    batch: int = 256, rounds: int = 20, progress: Callable[[float], None] = lambda done: None
) -> list[Figure]:
    """Each time is the median of its `rounds`."""
    check_integer("rounds", rounds, 1, 1000)
    policies = {model: load(name) for model, name in _MODELS.items()}
    stream, window = _interleaved(list(policies.values()), batch, rounds, progress)
    runners: dict[str, Any] = {f"{model} step": policy for model, policy in policies.items()} | {
        "Exported stream step": OnnxPolicy(onnx_bytes(policies["Stream"]))
    }
    with single_torch_thread():
        alone = _interleaved(list(runners.values()), 1, rounds, lambda done: None)
    return [
        Figure(f"Stream step, batch of {batch}", 1e3 * median(stream), "ms"),
        Figure(f"Window step, batch of {batch}", 1e3 * median(window), "ms"),
        Figure("Stream's speed", median(window / stream), "× window"),
        *(
            Figure(f"{runner}, one robot on one core", 1e3 * median(times), f"ms of {1e3 * CONTROL_DT:.0f}")
            for runner, times in zip(runners, alone, strict=True)
        ),
        Figure("Exported stream's speed, one robot", median(alone[1] / alone[2]), "× window"),
    ]


def _interleaved(runners: list[Any], batch: int, rounds: int, progress: Callable[[float], None]) -> np.ndarray:
    """Seconds per step (runners, rounds). A step costs the same whatever the history holds."""
    observation = {"proprio": np.random.default_rng(0).normal(0, 0.3, (batch, 48)).astype(np.float32)}
    starts = np.zeros(batch, dtype=bool)
    states = [runner.predict(observation, None, starts)[1] for runner in runners]
    times = np.empty((len(runners), rounds))
    for turn in range(rounds):
        for index, runner in enumerate(runners):
            start = time.perf_counter()
            for _ in range(_STEPS_PER_TURN):
                _, states[index] = runner.predict(observation, states[index], starts)
            times[index, turn] = (time.perf_counter() - start) / _STEPS_PER_TURN
        progress((turn + 1) / rounds)
    return times
