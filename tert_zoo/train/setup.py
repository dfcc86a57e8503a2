"""What every trainer is given."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tert_gym.checks import check_integer
from tert_zoo.devices import check_device
from tert_zoo.policies import Policy
from tert_zoo.settings import to_values
from tert_zoo.train.run import Run

Recipe = TypeVar("Recipe", covariant=True)
# Hears of the environment steps so far, and of the latest figures. Among them, `done` is the share of the run.
Report = Callable[[int, dict[str, float]], None]


@dataclass(frozen=True)
class Setup(Generic[Recipe]):
    """Making one checks that the run can start or resume, and writes nothing."""

    recipe: Recipe
    run: Run
    seed: int
    device: str
    resume: bool
    checkpoint_seconds: float
    report: Report
    snapshots: Sequence[float] = ()  # shares of the run at which to keep the policy

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, 0, 2**32 - 1)
        check_device(self.device)
        self.run.check_start(self._settings(), self.resume)

    def opened(self) -> AbstractContextManager[None]:
        return self.run.opened(self._settings(), self.resume)

    def checkpoint_is_due(self) -> bool:
        return self.run.checkpoint_is_due(self.checkpoint_seconds)

    def keep_snapshot(self, run_share: float, policy: Callable[[], Policy]) -> None:
        for share in self.snapshots:
            if share <= run_share and not self.run.has_snapshot(share):
                self.run.save_snapshot(share, policy())

    def _settings(self) -> dict[str, Any]:
        return {"recipe": to_values(self.recipe), "seed": self.seed}
