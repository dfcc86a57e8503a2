"""Looking inside an A1 policy: its last hidden layer on each terrain, and a Transformer's attention on stairs."""

from collections import deque
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.manifold import TSNE
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from torch import nn

from tert_gym import EPISODE_STEPS
from tert_gym.config import Options
from tert_gym.terrain import HALF_TILE, LEVELS, ROUGH_TERRAINS, make_tile
from tert_zoo.evaluation.episodes import Episode, simulate
from tert_zoo.policies import Policy
from tert_zoo.policies.networks.gpt import GPT, steps_in_sight

ATTENTION_STEPS = 200
_LEVELS, _EPISODES_PER_LEVEL, _SAMPLES_PER_EPISODE = range(3, 8), 2, 30
# Metres from the tile's centre. Nearer in, some terrains are a level platform.
_FEATURES_BEGIN, _STAIRS_BEGIN = 2.4, 1.6
_STRIDE_STEPS = range(10, 51)
_STAIR_LEVEL, _NEIGHBOURS, _FOLDS = 5, 10, 5


class HiddenSamples(NamedTuple):
    values: np.ndarray  # (samples, width)
    terrains: np.ndarray  # (samples,) names
    episodes: np.ndarray  # (samples,) which episode each came from


def sample_hidden_layer(policy: Policy, **env_options: Any) -> HiddenSamples:
    """The input of the layer that gives the action, at steps on each terrain's own ground, from validation episodes."""
    plan = [Episode(name, level, n) for name in ROUGH_TERRAINS for level in _LEVELS for n in range(_EPISODES_PER_LEVEL)]
    last_layer = [layer for layer in policy.network.modules() if isinstance(layer, nn.Linear)][-1]
    calls: list[torch.Tensor] = []  # a symmetric network also acts in a mirror: in a later call, or a later part of one
    hidden, wanted = [], []
    with last_layer.register_forward_pre_hook(lambda layer, inputs: calls.append(inputs[0])):
        for result, running in _simulate(policy, plan, env_options):
            real = calls[0] if len(calls[0]) == len(plan) else calls[0][0]
            hidden.append(real.reshape(len(plan), -1, real.shape[-1])[:, -1].clone().numpy())
            calls.clear()
            distance = np.abs(result.info["position"][:, :2]).max(axis=1)
            wanted.append(running & (distance > _FEATURES_BEGIN) & (distance < HALF_TILE))
    rng, chosen = np.random.default_rng(0), []
    for episode, flags in enumerate(np.transpose(wanted)):
        chosen += [(step, episode) for step in rng.permutation(np.flatnonzero(flags))[:_SAMPLES_PER_EPISODE]]
    steps, episodes = np.array(chosen, dtype=int).reshape(-1, 2).T
    return HiddenSamples(np.array(hidden)[steps, episodes], np.array([e.terrain for e in plan])[episodes], episodes)


def separation(samples: HiddenSamples) -> float | None:
    """How often the ten nearest samples of other episodes name a sample's terrain, averaged over terrains.

    Chance is 0.2. It is None if the policy reached some terrain's ground too seldom to tell.
    """
    if any(len(set(samples.episodes[samples.terrains == name])) < _FOLDS for name in ROUGH_TERRAINS):
        return None
    classifier, folds = KNeighborsClassifier(_NEIGHBOURS), StratifiedGroupKFold(_FOLDS)
    guesses = cross_val_predict(classifier, samples.values, samples.terrains, groups=samples.episodes, cv=folds)
    return float(np.mean([np.mean(guesses[samples.terrains == name] == name) for name in ROUGH_TERRAINS]))


def tsne(samples: HiddenSamples) -> dict[str, np.ndarray]:
    """(2, samples) points for each terrain that was reached; none if there are too few to lay out."""
    if len(samples.values) <= 2 * _SAMPLES_PER_EPISODE:
        return {}
    points = TSNE(random_state=0).fit_transform(samples.values)
    return {name: points[samples.terrains == name].T for name in ROUGH_TERRAINS if name in samples.terrains}


def stair_attention(policy: Policy, **env_options: Any) -> np.ndarray:
    """(steps, context) weights, oldest first, averaged over layers and heads, for up to 200 steps down stairs.

    It is empty if the policy never reaches them.
    """
    network = next((module for module in policy.modules() if isinstance(module, GPT)), None)
    if network is None:
        raise ValueError(f"only a Transformer has attention, and this policy is a {policy.config.architecture['kind']}")
    sight = steps_in_sight(network.mode, len(network.blocks), network.context)
    recent: deque[np.ndarray] = deque(maxlen=sight)
    windows: list[np.ndarray] = []
    inputs = len(network.observation_mean)
    with closing(_simulate(policy, [Episode("stair-down", _STAIR_LEVEL, 0)], env_options)) as steps:
        for result, _ in steps:
            recent.append(
                np.append(policy.config.read(result.observation), result.transition.action).astype(np.float32)
            )
            if len(recent) == sight and (windows or result.info["position"][0, 0] > _STAIRS_BEGIN):
                windows.append(np.array(recent))
            if len(windows) == ATTENTION_STEPS:
                break
    if not windows:
        return np.empty((0, network.context))
    values = torch.from_numpy(np.array(windows))
    with torch.inference_mode():
        return network.attention(values[..., :inputs], values[..., inputs:]).mean(dim=(1, 2)).numpy()


def describe_attention(weights: np.ndarray) -> dict[str, float]:
    """Of `stair_attention`'s: the older half's weight over the newer's, and how well the pattern repeats."""
    if len(weights) <= _STRIDE_STEPS.stop or weights.shape[1] < 2:
        return {}
    half, changes = weights.shape[1] // 2, weights - weights.mean(axis=0)
    repeats = [np.corrcoef(changes[lag:].ravel(), changes[:-lag].ravel())[0, 1] for lag in _STRIDE_STEPS]
    older = weights[:, :half].sum() / weights[:, -half:].sum()
    return {"older_attention": round(float(older), 4), "attention_cycle": round(float(max(repeats)), 4)}


def _simulate(policy: Policy, plan: list[Episode], env_options: dict[str, Any]) -> Any:
    if not policy.config.drives_a1:
        raise ValueError("these plots are of the A1's terrains, and this policy is for another task")
    rngs = [episode.generator("validation") for episode in plan]
    tiles = [make_tile(e.terrain, e.level / LEVELS, rng) for e, rng in zip(plan, rngs, strict=True)]
    return simulate(policy, Options.parse(policy.env_options | env_options), tiles, rngs, EPISODE_STEPS)
