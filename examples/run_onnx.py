"""Run an exported policy down the stairs with onnxruntime, and no torch.

tert export tert-a1
python examples/run_onnx.py tert-a1.onnx
"""

import json
import sys

import gymnasium as gym
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
ports = {port.name: port for port in session.get_inputs()}


def zeros(name):
    shape = [1 if size == "batch" else size for size in ports[name].shape]
    return np.zeros(shape, np.int64 if ports[name].type == "tensor(int64)" else np.float32)


env = gym.make("tert_gym:TertA1-StairDown-v0", difficulty=0.6, **metadata["env_options"])
obs, info = env.reset(seed=0)
state = {name: zeros(name) for name in metadata["state"]}
start, done = True, False
while not done:
    seen = obs if isinstance(obs, dict) else {"proprio": obs}
    inputs = {key: value[None] for key, value in seen.items()} | state | {"episode_start": np.array([start])}
    action, *next_state = session.run(None, {name: inputs[name] for name in ports})
    state, start = dict(zip(state, next_state, strict=True)), False
    obs, reward, terminated, truncated, info = env.step(action[0])
    done = terminated or truncated
env.close()
print(f"crossed: {info['is_success']}, ended at {info['position'].round(2)} m")
