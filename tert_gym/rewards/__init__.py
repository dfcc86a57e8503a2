"""What a step earns."""

from tert_gym.rewards.named import register_reward
from tert_gym.rewards.term import Term, Transition, weighted_terms

__all__ = ["Term", "Transition", "register_reward", "weighted_terms"]
