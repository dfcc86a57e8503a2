"""What a simulated robot is like."""

from dataclasses import dataclass

from tert_gym.checks import check_choice, check_integer, check_number
from tert_gym.config import Options

BACKENDS = ("mujoco", "pybullet")


@dataclass(frozen=True)
class SimSettings:
    backend: str = "mujoco"
    terrain: str = "flat"
    difficulty: float = 0.5
    seed: int = 0
    flawed: bool = True  # whether its body is drawn as in the robot test, and its sensors have noise and bias

    # Of each packet, in each direction.
    delay: float = 0.0  # s
    drop: float = 0.0  # the chance that it is lost
    reorder: float = 0.0  # that it is held back behind later ones
    corrupt: float = 0.0  # that one of its bits is flipped

    def __post_init__(self) -> None:
        check_choice("backend of a simulated robot:", self.backend, BACKENDS)
        check_integer("seed", self.seed, 0, 2**63)
        check_number("delay, in seconds,", self.delay, 0, 1)
        for name in ("drop", "reorder", "corrupt"):
            check_number(f"{name}, a share such as 0.02 for 2%,", getattr(self, name), 0, 1)
        self.options().check_height_maps()

    def options(self) -> Options:
        randomize = "robot" if self.flawed else "off"
        return Options(terrain=self.terrain, difficulty=self.difficulty, randomize=randomize)
