"""What every PPO recipe does between Stable-Baselines3's iterations: logging, checkpoints and resuming."""

import time
from abc import abstractmethod
from contextlib import ExitStack
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from tert_zoo.policies import Policy
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.run import Report, Run


class PpoTrainer(BaseCallback):
    def __init__(self, ppo: PPO, steps: int, seed: int, run: Run, checkpoint_seconds: float, report: Report) -> None:
        super().__init__()
        self._ppo, self._steps, self._seed, self._run = ppo, steps, seed, run
        self._checkpoint_seconds, self._report = checkpoint_seconds, report
        self._saved_at = time.monotonic()
        self._rollout = ExitStack()
        ppo.set_logger(Logger(None, [TensorBoardOutputFormat(str(run.log_folder))]))

    def train(self) -> Policy:
        ppo = self._ppo
        if progress := self._load_checkpoint():
            ppo.num_timesteps = progress["steps"]
        # A resumed run must not replay the episodes that it began with.
        ppo.set_random_seed(int(np.random.SeedSequence([self._seed, ppo.num_timesteps]).generate_state(1)[0]))
        if ppo.num_timesteps < self._steps:
            ppo.learn(self._steps - ppo.num_timesteps, callback=self, reset_num_timesteps=False)
        return self._save()

    def close(self) -> None:
        self._rollout.close()
        self._ppo.logger.close()

    @abstractmethod
    def _load_checkpoint(self) -> dict[str, Any] | None:
        """Restore the run's checkpoint if it has one, and return the progress saved with it."""

    @abstractmethod
    def _save_checkpoint(self) -> None:
        """Its progress must include `steps`."""

    @abstractmethod
    def _zoo_policy(self) -> Policy: ...

    @abstractmethod
    def _move_schedules(self, run_share: float) -> None: ...

    @abstractmethod
    def _finish_rollout(self) -> dict[str, float]:
        """Returns the figures to report."""

    def _on_rollout_start(self) -> None:
        self._move_schedules(self._ppo.num_timesteps / self._steps)
        if time.monotonic() - self._saved_at >= self._checkpoint_seconds:
            self._save()
        self._rollout.enter_context(single_torch_thread())

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        self._rollout.close()
        self._report(self._ppo.num_timesteps, self._finish_rollout())

    def _save(self) -> Policy:
        self._save_checkpoint()
        policy = self._zoo_policy()
        policy.save(self._run.policy_folder)
        self._saved_at = time.monotonic()
        return policy
