"""The paper's two stages, for any teacher and environment."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3.common.utils import update_learning_rate

from tert_gym.checks import check_choice, check_integer
from tert_zoo import ranks
from tert_zoo.devices import check_device, has_bfloat16
from tert_zoo.evaluation.episodes import Predictor
from tert_zoo.policies import Policy
from tert_zoo.sb3.adapters import AnyEnv, as_vec_env
from tert_zoo.sb3.description import Observe, describe_policy, narrowed
from tert_zoo.train.imitation.collector import Collector
from tert_zoo.train.imitation.dataset import Steps, sample_batch
from tert_zoo.train.imitation.settings import Budget, ImitationSettings
from tert_zoo.train.imitation.student import new_student
from tert_zoo.train.muon import Muon


@dataclass
class Position:
    """How far training has come."""

    stage: str | None = None  # "pretrain" or "correct"
    finished: bool = False  # whether that stage is
    stage_rounds: int = 0
    stage_updates: int = 0
    steps: int = 0
    updates: int = 0


class GPTImitation:
    """Teach a GPT, or a TCN, to act as `teacher` does, from the history of a part of the observation.

    Once `torch.distributed` is initialised, every rank must make one and call it alike, each with an equal `env`.

    Args:
        teacher: anything with Stable-Baselines3's `predict`. It gets the whole observation.
        env: a Gymnasium environment or vector environment, or an SB3 `VecEnv`, with `Box` actions.
            Each stage seeds and resets it.
        observe: what the student sees: keys of a `Dict`, or indices of a flattened `Box` (by default all). A mapping
            gives indices within each key.
        action_bounds: the student's lowest and highest action, if they are to be narrower than the environment's.
        callback: is called with this object after each environment step and each update.
        settings: any fields of `ImitationSettings`.
    """

    def __init__(
        self,
        teacher: Predictor,
        env: AnyEnv,
        observe: Observe = None,
        *,
        action_bounds: ArrayLike | None = None,
        seed: int = 0,
        device: str = "cpu",
        callback: Callable[["GPTImitation"], None] = lambda imitation: None,
        **settings: Any,
    ) -> None:
        for name in settings:
            check_choice("setting", name, [field.name for field in fields(ImitationSettings)])
        check_integer("seed", seed, 0, 2**32 - 1)
        check_device(device)
        seed = int(seed)  # Gymnasium refuses NumPy's integers
        self.settings = ImitationSettings(**settings)
        env = as_vec_env(env)
        description = describe_policy(env, observe)
        if action_bounds is not None:
            description["action_bounds"] = narrowed(description["action_bounds"], action_bounds)
        student = new_student(self.settings, teacher, seed, description)
        self._collector = Collector(teacher, env, student.policy.config, student.target)
        self._collector.restart(seed)

        self._student, self.network = student.policy.to(device), student.learner
        ranks.copy_leaders_weights(self.network)
        self._seed, self._device, self._callback = seed, torch.device(device), callback
        self._bfloat16 = self.settings.mixed_precision and has_bfloat16(device)
        self.optimizer = Muon(
            self.network.parameters(),
            [weight for weight in self.network.blocks.parameters() if weight.ndim == 2],
            self.settings.learning_rate,
            torch.bfloat16 if self._bfloat16 else torch.float32,
            self.settings.weight_decay,
            enabled=self.settings.optimizer == "muon",
        )
        self.position = Position()
        self.dataset: list[Steps] = []
        self._losses: deque[float] = deque(maxlen=50)

    @property
    def policy(self) -> Policy:
        """A copy of the student as it is now, on the CPU."""
        config = replace(self._student.config, steps=self.position.steps)
        return Policy.with_weights(config, self._student.state_dict())

    def pretrain(self, steps: int | None = None, updates: int | None = None, rounds: int | None = None) -> Policy:
        """Equation 6: the teacher drives, and the student learns its actions. Arguments override the settings."""
        return self._run("pretrain", steps=steps, updates=updates, rounds=rounds)

    def correct(self, steps: int | None = None, updates: int | None = None, rounds: int | None = None) -> Policy:
        """Equation 7: the student drives, and learns what the teacher would have done. Earlier data is kept."""
        return self._run("correct", steps=steps, updates=updates, rounds=rounds)

    def learn(self) -> Policy:
        """Both stages, or what is left of them."""
        if self.position.stage is None or (self.position.stage == "pretrain" and not self.position.finished):
            self.pretrain()
        if self.position.stage == "pretrain" or not self.position.finished:
            self.correct()
        return self.policy

    def figures(self) -> dict[str, float]:
        """Recent means, of those that exist yet: `loss` per action value, and the driver's `return` and `success`."""
        return self._collector.figures() | ({"loss": float(np.mean(self._losses))} if self._losses else {})

    def _run(self, stage: str, **given: int | None) -> Policy:
        changes: dict[str, Any] = {f"{stage}_{part}": value for part, value in given.items() if value is not None}
        settings = replace(self.settings, **changes)
        budget = settings.budget(stage)
        self._student.config = replace(self._student.config, recipe=(self._student.config.recipe or {}) | changes)
        if self.position.stage != stage or self.position.finished:
            self.position = Position(stage, steps=self.position.steps, updates=self.position.updates)
        position = self.position
        # A later or resumed stage must not replay the episodes and batches of an earlier one, nor one rank another's.
        rng = np.random.default_rng([self._seed, position.steps, position.updates, ranks.rank()])
        self._collector.restart(int(rng.integers(2**31)))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**63)))
            while position.stage_updates < budget.updates:
                if position.stage_updates * budget.rounds >= position.stage_rounds * budget.updates:
                    self._collect(ranks.own_share(budget.steps / budget.rounds), student_drives=stage == "correct")
                self._update(self._learning_rate(budget), rng)
                self._callback(self)
        position.finished = True
        return self.policy

    def _collect(self, count: int, student_drives: bool) -> None:
        def after_step(environments: int) -> None:
            self.position.steps += environments * ranks.size()
            self._callback(self)

        drive = self._autocast()(self._student.predict) if student_drives else None
        steps = self._collector.collect(count, drive, after_step)
        if not self.dataset:
            data = {"observation": steps.observations, "action": steps.actions, self.network.output_name: steps.labels}
            for name, values in data.items():
                own = values.mean(axis=0, dtype=np.float64), values.var(axis=0, dtype=np.float64)
                means, variances = np.stack(ranks.gather(own), axis=1)
                std = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
                getattr(self.network, f"{name}_mean").copy_(torch.from_numpy(means.mean(axis=0)))
                getattr(self.network, f"{name}_std").copy_(torch.from_numpy(np.where(std > 1e-6, std, 1)))
        self.dataset.append(steps)
        self.position.stage_rounds += 1

    def _learning_rate(self, budget: Budget) -> float:
        settings, done = self.settings, self.position.stage_updates
        warmth = min(1.0, (done + 1) / (settings.warm_up_updates + 1))
        return settings.learning_rate * warmth * (1 - (1 - settings.last_rate_share) * done / budget.updates)

    def _update(self, learning_rate: float, rng: np.random.Generator) -> None:
        settings, length = self.settings, self.settings.sequence_steps()
        batch = sample_batch(
            self.dataset, ranks.own_share(settings.batch_steps / length), length, settings.data_decay, rng
        )
        *inputs, labels = (tensor.to(self._device) for tensor in batch)
        with self._autocast():
            loss = torch.nn.functional.mse_loss(self.network(*inputs), labels)
        self.optimizer.zero_grad()
        loss.backward()
        ranks.average_gradients(self.network.parameters())
        gradient = torch.nn.utils.clip_grad_norm_(self.network.parameters(), settings.gradient_clip)
        if not (loss + gradient).isfinite():
            raise FloatingPointError(
                f"training stopped at update {self.position.updates + 1}, whose loss is {loss.item()} "
                f"with a gradient of {gradient.item()}; try a learning_rate below {settings.learning_rate}"
            )
        update_learning_rate(self.optimizer, learning_rate)
        self.optimizer.step()
        self._losses.append(loss.item())
        self.position.updates += 1
        self.position.stage_updates += 1

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16)
