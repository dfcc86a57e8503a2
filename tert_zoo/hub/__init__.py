"""Pulling policies from the Hugging Face Hub, and publishing them there."""
