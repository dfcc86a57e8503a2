"""Stable-Baselines3's PPO, with a rollout loop and an update that do less around the same arithmetic."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import explained_variance, obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from tert_zoo.threads import single_torch_thread

_ROWS_AT_ONCE = 2048  # for the critic, whose work then stays in the cache


class Rollout(NamedTuple):
    """Each is (steps, robots, ...)."""

    features: Tensor  # with one step more
    actions: Tensor
    log_densities: Tensor
    rewards: np.ndarray
    ended: np.ndarray
    cut_short: dict[int, Any]  # the last observations of episodes that reached a limit, by flat index


class Samples(NamedTuple):
    """Each is (steps × robots, ...), one step after another."""

    features: Tensor
    actions: Tensor
    log_densities: Tensor
    advantages: Tensor
    returns: Tensor
    goes_on: Tensor  # whether the robot's next step belongs to the same episode


class LeanPPO(PPO):
    """For Gaussian policies whose features have no weights. It keeps each observation once, as features, and values a
    whole rollout in one go. With the settings below as they are, it learns what PPO does from the same seed.
    """

    smoothness = 0.0  # weighs a loss on Σ|μₜ₊₁ − μₜ|, of the mean action: as a reward, exploration would drown it
    overreach = 0.0  # weighs a loss on the mean action's distance from `reach`
    reach: tuple[Tensor, ...]  # the lowest and the highest action
    dtype = torch.float32  # of the networks' matrix products

    @torch.no_grad()
    @single_torch_thread()
    def collect_rollouts(self, env: VecEnv, callback: Any, rollout_buffer: Any, n_rollout_steps: int) -> bool:
        self.policy.set_training_mode(False)
        steps, count, std = n_rollout_steps, env.num_envs, self.policy.log_std.exp()
        features = torch.empty(steps + 1, count, self.policy.features_dim, device=self.device)
        means, actions = torch.empty(2, steps, count, len(std), device=self.device)
        rewards, ended = np.empty((steps, count), dtype=np.float32), np.zeros((steps, count), dtype=bool)
        cut_short: dict[int, Any] = {}
        observation: Any = self._last_obs
        with self._autocast(), self._dropping(learning=False):
            for step in range(steps):
                features[step] = self._features(observation)
                means[step] = self._act(features[step], ended[step - 1])
                torch.addcmul(means[step], torch.randn_like(means[step]), std, out=actions[step])
                observation, rewards[step], ended[step], infos = env.step(actions[step].cpu().numpy())
                for robot in np.flatnonzero(ended[step]).tolist():
                    self._update_info_buffer([infos[robot]])
                    if infos[robot]["TimeLimit.truncated"]:
                        cut_short[step * count + robot] = infos[robot]["terminal_observation"]
        features[steps], self._last_obs = self._features(observation), observation
        self.num_timesteps += steps * count
        self._rollout = Rollout(features, actions, self._log_densities(means, actions), rewards, ended, cut_short)
        return True

    def train(self) -> None:
        samples, parameters = self._value(self._rollout), list(self.policy.parameters())
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        for _ in range(self.n_epochs):
            figures = []
            for rows in self._minibatches():
                loss, own_figures = self._loss(samples, rows)
                figures.append(own_figures)
                self.policy.optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm, foreach=True)
                self.policy.optimizer.step()
        names = "policy_gradient_loss", "value_loss", "approx_kl", "clip_fraction"
        for name, value in zip(names, torch.stack(figures).mean(dim=0).tolist(), strict=True):
            self.logger.record(f"train/{name}", value)
        returns, advantages = samples.returns.cpu().numpy(), samples.advantages.cpu().numpy()
        self.logger.record("train/explained_variance", explained_variance(returns - advantages, returns))

    @torch.no_grad()
    def _value(self, rollout: Rollout) -> Samples:
        """Generalised advantage estimation."""
        rows, rewards = rollout.features.flatten(0, 1), rollout.rewards
        with self._autocast():
            last_features = self._features(_stacked(list(rollout.cut_short.values()))) if rollout.cut_short else None
            every, last = self._rollout_values(rollout, last_features)
        if last is not None:
            rewards.flat[list(rollout.cut_short)] += self.gamma * last.cpu().numpy()
        values, goes_on = every.cpu().numpy().reshape(-1, self.n_envs), (~rollout.ended).astype(np.float32)
        advantages = rewards + self.gamma * goes_on * values[1:] - values[:-1]
        for step in reversed(range(len(advantages) - 1)):
            advantages[step] += self.gamma * self.gae_lambda * goes_on[step] * advantages[step + 1]
        rest = (torch.from_numpy(each).to(self.device) for each in (advantages, advantages + values[:-1], goes_on))
        return Samples(rows, *(each.flatten(0, 1) for each in (rollout.actions, rollout.log_densities, *rest)))

    def _minibatches(self) -> tuple[Tensor, ...]:
        run = self._steps_together()
        places = (run * np.random.permutation(self.n_steps * self.n_envs // run)[:, None] + np.arange(run)).ravel()  # noqa: NPY002
        robots, steps = np.divmod(places, self.n_steps)
        return (
            torch.from_numpy(steps * self.n_envs + robots).to(self.device).split(max(self.batch_size // run, 1) * run)
        )

    def _loss(self, samples: Samples, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Also gives the figures that `train` logs."""
        batch = Samples(*(part.index_select(0, rows) for part in samples))
        with self._autocast(), self._dropping(learning=True):
            means, values = self._means_and_values(batch, rows)
        advantages, clip = batch.advantages, self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        if len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratios = self._log_densities(means, batch.actions) - batch.log_densities
        ratios = log_ratios.clamp(max=20).exp()
        policy_loss = -torch.minimum(advantages * ratios, advantages * ratios.clamp(1 - clip, 1 + clip)).mean()
        value_loss = torch.nn.functional.mse_loss(values, batch.returns)
        loss = policy_loss + self.vf_coef * value_loss - self.ent_coef * self.policy.log_std.sum()
        if self.smoothness:
            first, second = means.unflatten(0, (-1, 2)).unbind(1)
            loss = loss + self.smoothness * ((second - first).abs().sum(dim=1) * batch.goes_on[::2]).mean()
        if self.overreach:
            loss = loss + self.overreach * (means - means.detach().clamp(*self.reach)).abs().sum(dim=1).mean()
        with torch.no_grad():
            divergence, clipped = (ratios - 1 - log_ratios).mean(), ((ratios - 1).abs() > clip).float().mean()
            return loss, torch.stack([policy_loss, value_loss, divergence, clipped])

    # A network with a memory replaces these four.

    def _act(self, features: Tensor, ended: np.ndarray) -> Tensor:
        """The mean actions. `ended` tells of this rollout's step before, if there was one."""
        return self._means(features)

    def _rollout_values(self, rollout: Rollout, last_features: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Of every step, and of the last observations of the episodes that were cut short."""
        values = torch.cat([self._values(part) for part in rollout.features.flatten(0, 1).split(_ROWS_AT_ONCE)])
        return values, None if last_features is None else self._values(last_features)

    def _steps_together(self) -> int:
        """How many of a robot's steps follow one another in a minibatch."""
        return 2 if self.smoothness else 1

    def _means_and_values(self, batch: Samples, rows: Tensor) -> tuple[Tensor, Tensor]:
        return self._means(batch.features), self._values(batch.features)

    def _features(self, observation: Any) -> Any:
        return self.policy.extract_features(obs_as_tensor(observation, self.device))

    def _values(self, features: Tensor) -> Tensor:
        return self.policy.value_net(self.policy.mlp_extractor.forward_critic(features)).float().flatten()

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def _means(self, features: Tensor) -> Tensor:
        return self.policy.action_net(self.policy.mlp_extractor.forward_actor(features)).float()

    def _log_densities(self, means: Tensor, actions: Tensor) -> Tensor:
        """Less a constant."""
        log_std = self.policy.log_std
        return -0.5 * ((actions - means) * (-log_std).exp()).square().sum(dim=-1) - log_std.sum()

    def _dropping(self, learning: bool) -> Any:
        """A `RollDropPolicy` drops units at one rate in rollouts, and at another while it learns."""
        return getattr(self.policy, "dropping", nullcontext)(learning)


def _stacked(observations: list[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {key: np.stack([each[key] for each in observations]) for key in observations[0]}
    return np.stack(observations)
