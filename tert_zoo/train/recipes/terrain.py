"""The recipes for rough terrain: the teacher's, and the PPO baselines', which are the teacher's with another actor."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnv, VecExtractDictObs

from tert_gym.checks import check_choice, check_integer
from tert_gym.config import Options
from tert_gym.observations import privileged
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.config import policy_env_options
from tert_zoo.policies.networks.blind import MAX_FRAMES
from tert_zoo.policies.networks.estimator import StateEstimator
from tert_zoo.policies.networks.mlp import ACTIVATIONS
from tert_zoo.train.recipes.ppo import PpoRecipe
from tert_zoo.train.recurrent_actor import RecurrentZooActorPolicy
from tert_zoo.train.shaped_reward import ShapedReward
from tert_zoo.train.shaping import Shaping
from tert_zoo.train.teacher_policy import PAPER_INPUTS, TeacherPolicy
from tert_zoo.train.zoo_actor import ZooActorPolicy
from tert_zoo.train.zoo_ppo import with_frames


@dataclass(frozen=True)
class TerrainRecipe(PpoRecipe):
    env: dict[str, Any] = field(
        default_factory=lambda: {
            "terrain": {
                "smooth-slope": 0.1,
                "rough-slope": 0.1,
                "stair-up": 0.35,
                "stair-down": 0.25,
                "obstacle": 0.2,
            },
            "curriculum": True,
            "sensor_noise": True,
            "pushes": True,
        }
    )
    shaping: Shaping | None = None  # None learns from the environment's own reward
    symmetric: bool = False  # holds only if every term of the observation has a mirror image

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shaping is not None:
            check_choice("env.reward for the shaped reward:", self.options().reward, ["legged-gym"])

    def options(self) -> Options:
        return Options.parse(self.env | {"privileged": True})

    def is_symmetric(self) -> bool:
        return self.symmetric and self.options().layouts()["proprio"].mirror() is not None

    def shaped_reward(self, count: int, run_share: Callable[[], float]) -> ShapedReward | None:
        return None if self.shaping is None else self.shaping.reward(self.options().reward_terms(), run_share)

    def to_zoo(self, actor: Any, estimator: StateEstimator | None, **description: Any) -> Policy:
        return actor.to_zoo(**description)


@dataclass(frozen=True)
class TeacherRecipe(TerrainRecipe):
    privileged: tuple[str, ...] = PAPER_INPUTS
    encoder: tuple[int, ...] = (256, 256)
    latent: int = 12
    activation: str = "elu"
    near_sighted: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for width in (*self.encoder, self.latent):
            check_integer("a layer's width", width, 1, 8192)
        check_choice("env.measured_only, which would blind the teacher:", self.options().measured_only, [False])
        check_choice("activation", self.activation, ACTIVATIONS)

    def observed_keys(self) -> tuple[str, ...] | None:
        return (
            self.privileged if set(self.privileged) <= set(privileged.TERMS) else None
        )  # the policy names a wrong one

    def actor(self) -> tuple[type[ActorCriticPolicy], dict[str, Any]]:
        sizes = {
            name: getattr(self, name)
            for name in ("privileged", "encoder", "latent", "hidden", "activation", "near_sighted")
        }
        return TeacherPolicy, sizes | {
            "symmetric": self.is_symmetric(),
            "observation": self.options().observation_terms(),
        }


@dataclass(frozen=True)
class BlindRecipe(TerrainRecipe):
    """Neither the actor nor the critic reads anything privileged."""

    frames: int = 1  # observations that the MLP reads
    memory: int = 0  # units of a GRU before the MLP; 0 for none

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("memory", self.memory, 0, 8192)
        check_integer("frames, which is 1 with a GRU,", self.frames, 1, 1 if self.memory else MAX_FRAMES)

    def as_seen(self, env: VecEnv) -> VecEnv:
        return with_frames(VecExtractDictObs(env, "proprio"), self.frames)

    def policy_options(self) -> dict[str, Any]:
        return policy_env_options(replace(self.options(), privileged=False))

    def network(self) -> dict[str, Any]:
        return {"frames": self.frames, "memory": self.memory, "hidden": self.hidden}

    def architecture(self) -> dict[str, Any]:
        own = {"kind": "gru", "memory": self.memory} if self.memory else {"kind": "stacked", "frames": self.frames}
        return own | {"hidden": list(self.hidden), "symmetric": self.is_symmetric()}

    def actor(self) -> tuple[type[ActorCriticPolicy], dict[str, Any]]:
        options = self.options()
        config = PolicyConfig(
            self.architecture(), {"proprio": options.layouts()["proprio"].size}, self.policy_options()
        )
        return RecurrentZooActorPolicy if self.memory else ZooActorPolicy, {
            "config": asdict(config),
            "critic": self.hidden,
        }


# Many small iterations, each one epoch of Muon, need several times less work than a few large ones of Adam.
_QUICK = TeacherRecipe(
    steps=8_192_000,
    robots=512,
    episode_steps=500,
    env={
        "backend": "numba",
        "terrain": {"obstacle": 0.4, "stair-up": 0.3, "stair-down": 0.14, "rough-slope": 0.1, "smooth-slope": 0.06},
        "sensor_noise": True,
        "pushes": True,
        "curriculum": False,
        "command": [[0.0, 0.85], 0.0, [-1.1, 1.1]],
        "command_steps": 300,
        "stand_probability": 0.06,
        "straight_probability": 0.75,
        "start_x": [0.8, 1.3],
        "end_on_crossing": True,
    },
    staggered_starts=True,
    shaping=Shaping(progress=2, trot=0.8, yardstick=2, cost_ramp=0.85),
    privileged=("contact_forces", "dynamics", "foot_scan", "foot_timers", "limb_contacts"),
    encoder=(),
    latent=32,
    hidden=(96, 96),
    activation="relu",
    near_sighted=True,
    symmetric=True,
    rollout_steps=16,
    epochs=1,
    minibatches=4,
    gamma=0.975,
    gae_lambda=0.9,
    entropy=0.0,
    optimizer="muon",
    mixed_precision=True,
    learning_rate=4e-3,
    last_rate_share=0.05,
    first_kl=None,
    last_kl=None,
    first_std=0.7,
    last_std=0.25,
)

# The teachers of the comparison with the paper, whose settings the PPO baselines share. `reach` counters a blind
# robot's habit of holding its front feet out ahead.
_STUDY = replace(
    _QUICK,
    steps=32_768_000,
    robots=1024,
    env=_QUICK.env | {"turn_probability": 0.04},
    shaping=Shaping(progress=2, trot=0.8, yardstick=2, cost_ramp=0.85, reach=0.05),
    hidden=(128, 128),
    smoothness=0.03,
    learning_rate=3e-3,
    last_std=0.18,
)

# `randomize="robot"`, with most ranges a little wider, and the kinds of command that a joystick gives.
FOR_A_ROBOT: dict[str, Any] = {
    "backend": "numba",
    "terrain": {
        "obstacle": 0.48,
        "stair-up": 0.24,
        "stair-down": 0.12,
        "rough-slope": 0.06,
        "flat": 0.05,
        "soft": 0.05,
    },
    "randomize": "robot",
    "friction": [0.45, 1.4],
    "added_mass": [-0.5, 5.5],
    "latency": [0.0, 0.03],
    "motor_strength": [0.85, 1.15],
    "motor_speed": [18.0, 35.0],
    "joint_offset": [-0.025, 0.025],
    "com_offset": [-0.045, 0.045],
    "pushes": True,
    "command_steps": 250,
    "stand_probability": 0.08,
    "straight_probability": 0.5,
    "turn_probability": 0.12,
    "ahead_probability": 0.5,
    "start_x": [0.8, 2.0],
    "end_on_crossing": True,
}

_ZOO = replace(
    _QUICK,
    steps=114_688_000,
    robots=1024,
    env=FOR_A_ROBOT | {"command": [[-0.6, 1.2], [-0.4, 0.4], [-1.1, 1.1]], "sensor_noise": [0.0, 1.2]},
    # Long swings are paid well, or the costs would leave it shuffling. With much higher costs, it stops at stairs.
    # It walks tall because most falls on obstacles are the belly striking an edge between the feet.
    shaping=Shaping(
        progress=6,
        turning=2,
        linear_tracking=2,
        linear_width=0.05,
        yaw_tracking=2,
        yaw_width=0.08,
        trot=1.4,
        stand=3.5,
        swing=130,
        shortest_swing=0.32,
        fall=12,
        power=0.075,
        yardstick=3,
        drag=0.1,
        posture=7,
        height=0.34,
        fidget=0.3,
        reach=0.03,
        straying=7,
        first_cost_share=0.15,
        cost_ramp=0.85,
        halving_relief=0.08,
        haste=4,
    ),
    hidden=(128, 128),
    activation="silu",
    gamma=0.985,
    smoothness=0.06,
    overreach=0.15,
    learning_rate=3e-3,
    first_std=0.6,
    last_std=0.11,
)

TEACHER_RECIPES = {"quick": _QUICK, "robot": _ZOO, "zoo": _ZOO, "study": _STUDY, "paper": TeacherRecipe()}


def like_teacher(teacher: TerrainRecipe, **network: Any) -> BlindRecipe:
    return BlindRecipe(**{field.name: getattr(teacher, field.name) for field in fields(TerrainRecipe)} | network)


def _like(name: str, **network: Any) -> BlindRecipe:
    return like_teacher(TEACHER_RECIPES[name], **network)


BLIND_RECIPES = {
    "ppo": {"quick": _like("quick"), "zoo": _like("study"), "paper": _like("paper")},
    "stacked-ppo": {
        "quick": _like("quick", frames=5),
        "zoo": _like("study", frames=5),
        "paper": _like("paper", frames=20),
    },
    "gru": {
        "quick": _like("quick", memory=96, hidden=(96,)),
        "zoo": _like("study", memory=96, hidden=(96,)),
        "paper": _like("paper", memory=256),
    },
}
