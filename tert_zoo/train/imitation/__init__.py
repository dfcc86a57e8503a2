"""Distilling any teacher into a GPT: offline pretraining, then online correction."""

from tert_zoo.train.imitation.settings import ImitationSettings
from tert_zoo.train.imitation.trainer import GPTImitation

__all__ = ["GPTImitation", "ImitationSettings"]
