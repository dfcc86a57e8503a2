"""Policies from and to other tools: legged_gym and Isaac Lab, Stable-Baselines3, and ONNX."""
