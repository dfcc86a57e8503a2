"""Training: recipes, runs on disk, the teacher and its student."""
