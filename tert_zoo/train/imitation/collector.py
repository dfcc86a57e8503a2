"""Driving an environment with the teacher or the student, while the teacher labels every step."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from tert_zoo.evaluation.episodes import Predictor
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.sb3.actor import Sb3Actor, reading_raw
from tert_zoo.sb3.adapters import layers
from tert_zoo.sb3.description import check_a1_options
from tert_zoo.sb3.normalisation import normaliser_of
from tert_zoo.sb3.wrappers import check_wrappers
from tert_zoo.threads import single_torch_thread
from tert_zoo.train.imitation.dataset import Steps


class Collector:
    """Episodes run on from one round into the next. Under `VecNormalize` the student gets the raw observations."""

    def __init__(
        self, teacher: Predictor, env: VecEnv, student: PolicyConfig, target: Callable[[Any], np.ndarray] | None = None
    ) -> None:
        """`target` makes (n, size) labels of the observations, in place of the teacher's actions."""
        if not callable(getattr(teacher, "predict", None)):
            raise ValueError(f"the teacher must have Stable-Baselines3's predict, and {teacher!r} has none")
        self._normalizer = normaliser_of(env)
        self._normalizers = [layer for layer in layers(env) if isinstance(layer, VecNormalize)]  # of rewards too
        check_wrappers(env)
        teacher = reading_raw(teacher, env)
        check_a1_options(teacher, env, "teacher")
        self._teacher, self._env, self._student, self._target = teacher, env, student, target
        self._teacher_reads_raw = isinstance(teacher, Policy | Sb3Actor)  # each carries its own scaling
        self._low, self._high = student.bounds()
        self._episodes: deque[dict[str, float]] = deque(maxlen=max(env.num_envs, 20))

    def restart(self, seed: int) -> None:
        """Begin new episodes, and check that the teacher can act in them."""
        self._env.seed(seed)
        with self._frozen_statistics():
            self._observation: Any = self._env.reset()
        self._starts = np.ones(self._env.num_envs, dtype=bool)
        self._returns = np.zeros(self._env.num_envs)
        self._episodes.clear()
        self._teacher_state = None
        try:
            self._label()
        except (ValueError, TypeError, LookupError, RuntimeError, AssertionError) as error:
            raise ValueError(f"the teacher does not fit the environment: {error}") from error
        self._teacher_state = None

    def collect(self, steps: int, drive: Callable[..., Any] | None, after_step: Callable[[int], None]) -> Steps:
        """At least `steps` steps in all. `drive` is a `predict`; without one, the teacher drives."""
        count = self._env.num_envs
        length = math.ceil(steps / count)
        observations = np.empty((count, length, sum(self._student.input_sizes().values())), dtype=np.float32)
        size = self._low.size if self._target is None else self._target(self._raw()).shape[1]
        actions, labels = (np.empty((count, length, width), dtype=np.float32) for width in (self._low.size, size))
        starts, driver_state = np.empty((count, length), dtype=bool), None
        with single_torch_thread(), self._frozen_statistics():
            for step in range(length):
                raw = self._raw()
                observations[:, step], starts[:, step] = self._student.read(raw), self._starts
                action = label = self._label()
                if self._target is not None:
                    label = self._target(raw)
                if drive is not None:
                    action, driver_state = drive(raw, driver_state, self._starts, deterministic=True)
                actions[:, step], labels[:, step] = action.reshape(count, -1), label.reshape(count, -1)
                self._step(action)
                after_step(count)
        starts[:, 0] = True
        return Steps(*(array.reshape(-1, *array.shape[2:]) for array in (observations, actions, labels, starts)))

    def figures(self) -> dict[str, float]:
        """Means over the latest episodes: `return`, and `success` if they report `is_success`."""
        names = [name for name in ("return", "success") if any(name in episode for episode in self._episodes)]
        return {name: float(np.mean([episode.get(name, 0) for episode in self._episodes])) for name in names}

    def _raw(self) -> Any:
        return self._observation if self._normalizer is None else self._normalizer.get_original_obs()

    def _label(self) -> np.ndarray:
        seen = self._raw() if self._teacher_reads_raw else self._observation
        label, self._teacher_state = self._teacher.predict(
            seen, state=self._teacher_state, episode_start=self._starts, deterministic=True
        )
        label, shape = np.asarray(label, dtype=np.float32), (self._env.num_envs, *self._low.shape)
        if label.shape != shape:
            raise ValueError(f"the teacher's actions have shape {label.shape}, and the environment takes {shape}")
        if not np.isfinite(label).all():
            raise FloatingPointError("the teacher's action holds NaN or infinity; every value must be finite")
        return label.clip(self._low, self._high)

    def _step(self, action: np.ndarray) -> None:
        self._observation, reward, self._starts, infos = self._env.step(action)
        self._returns += self._normalizers[-1].get_original_reward() if self._normalizers else reward
        for index in np.flatnonzero(self._starts):
            success = {"success": float(infos[index]["is_success"])} if "is_success" in infos[index] else {}
            self._episodes.append({"return": self._returns[index], **success})
            self._returns[index] = 0

    @contextmanager
    def _frozen_statistics(self) -> Iterator[None]:
        """The teacher must keep the normalisation that it was trained with."""
        were_training = [normalizer.training for normalizer in self._normalizers]
        for normalizer in self._normalizers:
            normalizer.training = False
        try:
            yield
        finally:
            for normalizer, training in zip(self._normalizers, were_training, strict=True):
                normalizer.training = training
