"""An exported policy behind `predict`, without torch."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

_OUR_KEYS = ("observation_layout", "state", "env_options")
_CONTROL_KEYS = ("joint_names", "kp", "kd", "command_range")


class OnnxPolicy:
    """Takes batches of observations, given by key."""

    def __init__(self, content: bytes, threads: int = 1) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's have no common base
            raise ValueError(f"the file is cut short, or is not an ONNX model ({error})") from None
        stated = self._session.get_modelmeta().custom_metadata_map
        if missing := [key for key in _OUR_KEYS if key not in stated]:
            raise ValueError(f"this ONNX model does not state its {', '.join(missing)}; make one with `tert export`")
        self.metadata = {key: json.loads(stated[key]) for key in (*_OUR_KEYS, *_CONTROL_KEYS) if key in stated}
        self._inputs = {port.name: port for port in self._session.get_inputs()}
        self._state_names = self.metadata["state"]
        keys = dict.fromkeys(span["key"] for span in self.metadata["observation_layout"])
        self.observation_shapes = {key: tuple(self._inputs[key].shape[1:]) for key in keys}

    def predict(
        self, observation: Mapping[str, np.ndarray], state: Any, episode_start: np.ndarray
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        state = state or {name: self._zeros(name, len(episode_start)) for name in self._state_names}
        given = {**observation, "episode_start": episode_start, **state}
        action, *kept = self._session.run(None, {name: given[name] for name in self._inputs})
        return action, dict(zip(self._state_names, kept, strict=True))

    def _zeros(self, name: str, count: int) -> np.ndarray:
        port = self._inputs[name]
        shape = [count if size == "batch" else size for size in port.shape]
        return np.zeros(shape, np.int64 if port.type == "tensor(int64)" else np.float32)
