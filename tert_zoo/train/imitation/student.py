"""The untrained student that the settings ask for, and what it is to learn."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import torch

from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.policies.networks.gpt import GPT
from tert_zoo.policies.networks.latent import LatentNetwork
from tert_zoo.policies.networks.sequence import SequenceNetwork
from tert_zoo.policies.networks.teacher import TeacherNetwork
from tert_zoo.train.imitation.settings import ImitationSettings


class Student(NamedTuple):
    policy: Policy
    learner: SequenceNetwork  # the part of the policy that is trained
    target: Callable[[Any], np.ndarray] | None  # its labels, unless they are the teacher's actions


def new_student(settings: ImitationSettings, teacher: Any, seed: int, description: dict[str, Any]) -> Student:
    """`description` holds the fields of `PolicyConfig` that come from the environment."""
    architecture = {"kind": settings.network, **settings.sizes()}
    if settings.target == "latent":
        if not (isinstance(teacher, Policy) and isinstance(teacher.network, TeacherNetwork)):
            raise ValueError("target='latent' needs a zoo teacher with an encoder, such as teacher-a1")
        actor = {name: value for name, value in teacher.config.architecture.items() if name not in ("kind", "encoder")}
        architecture = {"kind": "latent", "estimator": architecture, **actor}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        policy = Policy(PolicyConfig(architecture, recipe=asdict(settings), seed=seed, stochastic=False, **description))
    for module in () if settings.action_tokens else policy.modules():
        if isinstance(module, GPT):
            module.embed_action.weight.requires_grad_(False).zero_()
    if isinstance(network := policy.network, SequenceNetwork):
        return Student(policy, network, None)
    assert isinstance(network, LatentNetwork)
    network.body.load_state_dict(teacher.network.body.state_dict())

    @torch.no_grad()
    def latents(observation: Any) -> np.ndarray:
        inputs = torch.from_numpy(teacher.config.read(observation)).to(teacher.network.centre.device)
        return teacher.network.latents(inputs).cpu().numpy()

    return Student(policy, network.estimator, latents)
