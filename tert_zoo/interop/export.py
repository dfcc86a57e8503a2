"""Any zoo policy as one ONNX file, with its memory as inputs and outputs."""

import json
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tert_zoo.files import check_writable, write_atomically
from tert_zoo.interop.onnx_policy import OnnxPolicy
from tert_zoo.policies import Policy
from tert_zoo.policies.history import History
from tert_zoo.policies.interface import control_facts, observation_layout

OPSET, IR_VERSION = 18, 8  # what onnxruntime 1.15 reads, as robots' computers have old ones
_EXAMPLE_BATCH = 2  # a batch of one would be built in as a constant
_CHECKED_BATCH, _CHECKED_STEPS, _TOLERANCE = 3, 8, 1e-3


def export_onnx(policy: Policy, path: str | os.PathLike[str]) -> None:
    """Write the policy's deterministic step as a self-contained `.onnx` file, after checking it against `predict`."""
    check_writable(path := Path(path).expanduser(), [".onnx"])
    write_atomically(path, onnx_bytes(policy))


def onnx_bytes(policy: Policy) -> bytes:
    policy = Policy.with_weights(policy.config, policy.state_dict())  # on the CPU, wherever the original is
    step = _Step(policy).eval()
    batch = torch.export.Dim("batch")
    example = tuple(step.example.values())
    with _quiet():
        program = torch.onnx.export(
            step,
            example,
            input_names=list(step.example),
            output_names=["action", *(f"next_{name}" for name in step.state_names)],
            dynamic_shapes=(tuple({0: batch} if tensor.ndim else None for tensor in example),),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]  # the exporter's stack traces, which name the user's folders
    model.ir_version = IR_VERSION
    model.producer_name, model.producer_version = "tert-zoo", version("tert-zoo")
    for key, value in _metadata(policy, step.state_names).items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    content = model.SerializeToString()
    _check(policy, OnnxPolicy(content))
    return content


class _Step(nn.Module):
    """`predict` as a pure function of the tensors in `example`."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.example = {key: torch.zeros(_EXAMPLE_BATCH, *shape) for key, shape in policy.config.shapes().items()}
        self._history = policy.new_history(_EXAMPLE_BATCH) if policy.network.remembers else None
        state = _flatten(self._history)
        self.state_names = list(state)
        reserved = ["action", "episode_start", *state, *(f"next_{name}" for name in state)]
        if clash := [key for key in self.example if key in reserved]:
            raise ValueError(f"cannot export the observation key {clash[0]!r}; the file itself uses {reserved}")
        if state:
            self.example |= {"episode_start": torch.zeros(_EXAMPLE_BATCH, dtype=torch.bool), **state}

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        config, given = self.policy.config, dict(zip(self.example, tensors, strict=True))
        inputs = torch.cat([given[key].reshape(given[key].shape[0], -1) for key in config.observation], dim=1)
        if config.indices is not None:
            inputs = inputs[:, config.indices]
        history = None
        if self._history is not None:
            memory = {name: given[f"state_{name}"].clone() for name in self._history.memory}
            history = History("", given["state_age"], given["state_action"], memory)
        action = self.policy.act(inputs, given.get("episode_start", inputs), history, deterministic=True)
        return action.reshape(-1, *config.bounds().shape[1:]), *_flatten(history).values()


def _flatten(history: History | None) -> dict[str, Tensor]:
    if history is None:
        return {}
    parts = {"age": history.ages, "action": history.previous_action, **history.memory}
    return {f"state_{name}": tensor for name, tensor in parts.items()}


def _metadata(policy: Policy, state_names: list[str]) -> dict[str, Any]:
    config = policy.config
    return {
        "observation_layout": [span._asdict() for span in observation_layout(config)],
        "state": state_names,
        "action_bounds": config.bounds().tolist(),
        "env_options": policy.env_options,
        **control_facts(config),
    }


def _check(policy: Policy, exported: OnnxPolicy) -> None:
    rng, state, exported_state = np.random.default_rng(0), None, None
    for _ in range(_CHECKED_STEPS):
        shapes = policy.config.shapes().items()
        observation = {key: rng.normal(0, 0.3, (_CHECKED_BATCH, *shape)).astype(np.float32) for key, shape in shapes}
        starts = rng.random(_CHECKED_BATCH) < 0.2
        expected, state = policy.predict(observation, state, starts, deterministic=True)
        action, exported_state = exported.predict(observation, exported_state, starts)
        if not np.allclose(action, expected, _TOLERANCE, _TOLERANCE):
            raise RuntimeError(f"the export differs from predict by {np.abs(action - expected).max():.2g}")


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and of packages that we do not use."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
