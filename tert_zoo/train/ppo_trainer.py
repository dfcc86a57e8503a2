"""What every PPO recipe does between Stable-Baselines3's iterations: logging, checkpoints and resuming."""

from abc import abstractmethod
from contextlib import ExitStack
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from tert_zoo import ranks
from tert_zoo.policies import Policy
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.run import Report, Run


class PpoTrainer(BaseCallback):
    def __init__(
        self, ppo: OnPolicyAlgorithm, steps: int, seed: int, run: Run, checkpoint_seconds: float, report: Report
    ) -> None:
        super().__init__()
        self._ppo, self._steps, self._seed, self._run = ppo, steps, seed, run
        self._checkpoint_seconds, self._report = checkpoint_seconds, report
        self._rollout = ExitStack()
        ppo.set_logger(Logger(None, [TensorBoardOutputFormat(str(run.log_folder))] if ranks.rank() == 0 else []))
        ranks.copy_leaders_weights(ppo.policy)
        ranks.average_before_each_step(ppo.policy.optimizer)

    @property
    def steps_done(self) -> int:
        """By all ranks together."""
        return self._ppo.num_timesteps * ranks.size()

    def train(self) -> Policy:
        ppo = self._ppo
        if progress := self._load_checkpoint():
            ppo.num_timesteps = progress["steps"] // ranks.size()
        # A resumed run must not replay the episodes that it began with, nor one rank another's.
        entropy = [self._seed, self.steps_done, ranks.rank()]
        ppo.set_random_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        if (left := self._steps - self.steps_done) > 0:
            ppo.learn(-(-left // ranks.size()), callback=self, reset_num_timesteps=False)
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
        self._move_schedules(self.steps_done / self._steps)
        if self._run.checkpoint_is_due(self._checkpoint_seconds):
            self._save()
        self._rollout.enter_context(single_torch_thread())

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        self._rollout.close()
        self._report(self.steps_done, self._finish_rollout())

    def _save(self) -> Policy:
        self._save_checkpoint()
        policy = self._zoo_policy()
        self._run.save_policy(policy)
        return policy
