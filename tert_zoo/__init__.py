"""Pretrained policies for the Unitree A1, and the code that trains them. Importing this registers the environments."""

import tert_gym  # noqa: F401
from tert_zoo.evaluation import evaluate
from tert_zoo.hub.publish import push
from tert_zoo.imitation import GPTImitation
from tert_zoo.interop.export import export_onnx
from tert_zoo.interop.from_sb3 import from_sb3
from tert_zoo.interop.importing import from_legged_gym, from_rsl_rl
from tert_zoo.interop.to_sb3 import to_sb3
from tert_zoo.policies import Policy
from tert_zoo.robustness import gain_test, noise_test, tracking_test
from tert_zoo.sb3.vec_env import make_vec_env
from tert_zoo.train.rolldrop_policy import RollDropPolicy
from tert_zoo.train.teacher_policy import TeacherPolicy
from tert_zoo.zoo import list_policies, load

__all__ = [
    "GPTImitation",
    "Policy",
    "RollDropPolicy",
    "TeacherPolicy",
    "evaluate",
    "export_onnx",
    "from_legged_gym",
    "from_rsl_rl",
    "from_sb3",
    "gain_test",
    "list_policies",
    "load",
    "make_vec_env",
    "noise_test",
    "push",
    "to_sb3",
    "tracking_test",
]
