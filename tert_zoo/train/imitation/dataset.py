"""Labelled steps, each stored once, and the training sequences that are cut from them."""

from typing import NamedTuple

import numpy as np
import torch


class Steps(NamedTuple):
    """One round of collection: each environment's steps in order, one environment after another."""

    observations: np.ndarray  # (steps, inputs) float32, what the student reads
    actions: np.ndarray  # (steps, actions) float32, as executed
    labels: np.ndarray  # (steps, outputs) float32, the teacher's action or latent
    starts: np.ndarray  # (steps,) bool, true where the step does not follow from the one before


class Batch(NamedTuple):
    """(n, steps, ...) tensors: the arguments of a `SequenceNetwork`, then what it should give."""

    observations: torch.Tensor
    previous_actions: torch.Tensor
    ages: torch.Tensor
    labels: torch.Tensor


def sample_batch(rounds: list[Steps], count: int, length: int, decay: float, rng: np.random.Generator) -> Batch:
    """`count` sequences that start anywhere. Each round weighs `decay` times as much per step as the next."""
    sizes = np.array([len(steps.starts) for steps in rounds])
    weights = sizes * decay ** np.arange(len(rounds))[::-1]
    sequences = []
    for chosen in rng.choice(len(rounds), count, p=weights / weights.sum()):
        steps = rounds[chosen]
        # A round's first step is a start, so a sequence may wrap around to it.
        rows = (rng.integers(sizes[chosen]) + np.arange(length)) % sizes[chosen]
        sequences.append((steps.observations[rows], steps.actions[rows - 1], steps.starts[rows], steps.labels[rows]))
    observations, previous_actions, starts, labels = map(np.stack, zip(*sequences, strict=True))
    ages = np.arange(length) - np.maximum.accumulate(starts * np.arange(length), axis=1)
    return Batch(*map(torch.from_numpy, (observations, previous_actions, ages, labels)))
