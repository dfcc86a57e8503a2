"""Training: recipes, runs on disk, and the teacher."""
