"""The folder that is published for a policy: its two files, its card and its replay."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from tert_gym import ENV_IDS
from tert_gym.errors import RenderingUnavailable
from tert_zoo.evaluation import evaluate
from tert_zoo.evaluation.standard import STANDARD_EPISODES
from tert_zoo.files import write_atomically
from tert_zoo.hub.card import CARD_FILE, REPLAY_FILE, Notes, policy_card
from tert_zoo.policies import Policy
from tert_zoo.watching.playback import play
from tert_zoo.zoo.address import Address

_REPLAY_SECONDS = 10


def check_env_id(policy: Policy, env_id: str | None) -> None:
    if policy.config.drives_a1 and env_id is not None:
        raise ValueError(f"an A1 policy takes the standard test, so it needs no environment id such as {env_id!r}")
    if not policy.config.drives_a1 and env_id not in gymnasium.registry:
        raise ValueError(
            "this policy is not for the A1, so its card needs the id of a registered Gymnasium environment to score "
            f"it in, such as Pendulum-v1, not {env_id!r}; give --env-id, or env_id= in Python"
        )


def scored(policy: Policy, env_id: str | None, episodes: int | None, progress: Callable[[float], None]) -> Policy:
    """A copy whose config holds the scores of a new evaluation."""
    count = STANDARD_EPISODES if episodes is None else episodes
    scores: dict[str, Any]
    if env_id is None:
        scores = {name: asdict(row) for name, row in evaluate(policy, episodes=count, progress=progress).items()}
    else:
        with closing(make_vec_env(env_id, seed=0)) as env:
            returns, _ = evaluate_policy(policy, env, count, return_episode_rewards=True)
        scores = {"all": {"episodes": count, "episode_return": float(np.mean(returns))}}
    return Policy.with_weights(replace(policy.config, scores=scores), policy.state_dict())


def stage(policy: Policy, address: Address, root: Path, notes: Notes, env_id: str | None, replay: bool) -> None:
    """Write a scored policy where it will lie in the repository, whose top is `root`."""
    folder = root / (address.subfolder or "")
    fits_half = all(torch.equal(w, w.half().float()) for w in policy.state_dict().values() if w.ndim > 1)
    policy.save(folder, half=fits_half)
    has_replay = replay and env_id is None and _record(policy, folder / REPLAY_FILE)
    card = policy_card(policy.config, address, notes, env_id or _home(policy)[0], has_replay)
    write_atomically(folder / CARD_FILE, card.encode())


def _home(policy: Policy) -> tuple[str, str]:
    """The id and the terrain that show an A1 policy at its own task."""
    if policy.env_options.get("observation") == "rolldrop":
        return "TertA1-RollDropRough-v0", "bumps"
    return ENV_IDS["stair-down"], "stair-down"


def _record(policy: Policy, path: Path) -> bool:
    try:
        play(policy, _home(policy)[1], seconds=_REPLAY_SECONDS, video=path, difficulty=0.5)
    except RenderingUnavailable as error:
        warnings.warn(f"the card has no replay: {error}", stacklevel=1)
        return False
    return True
