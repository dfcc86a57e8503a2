"""MuJoCo, and the model that MuJoCo Warp and the viewer share with it."""
