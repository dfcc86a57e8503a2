from . import evaluation, hub, policies
from .evaluation import evaluate, evaluate_episodes, gain_test, noise_test, robot_test, tracking_test
from .evaluation.comparison import compare
from .hub.publish import push
from .interop.export import export_onnx
from .interop.from_sb3 import from_sb3
from .interop.importing import from_legged_gym, from_rsl_rl
from .interop.to_sb3 import to_sb3
from .policies import Policy
from .sb3.vec_env import make_vec_env
from .train.imitation import GPTImitation
from .train.rolldrop_policy import RollDropPolicy
from .train.teacher_policy import TeacherPolicy
from .training import train_policy
from .watching.notebook import show
from .zoo import list_policies, load

__all__ = [
    "GPTImitation",
    "Policy",
    "RollDropPolicy",
    "TeacherPolicy",
    "compare",
    "evaluate",
    "evaluate_episodes",
    "evaluation",
    "export_onnx",
    "from_legged_gym",
    "from_rsl_rl",
    "from_sb3",
    "gain_test",
    "hub",
    "list_policies",
    "load",
    "make_vec_env",
    "noise_test",
    "policies",
    "push",
    "robot_test",
    "show",
    "to_sb3",
    "tracking_test",
    "train_policy",
]
