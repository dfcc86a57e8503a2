"""What a step earns."""

from tert_gym.rewards.named import register_reward
from tert_gym.rewards.term import Quantities, Reward, Term
from tert_gym.rewards.transition import Transition

__all__ = ["Quantities", "Reward", "Term", "Transition", "register_reward"]
