"""Stable-Baselines3's environments and models, as the rest of the package needs to see them."""
