"""The episode: commands, curriculum, the start, and the motors."""

from tert_gym.task.task import StepResult, Task, check_actions

__all__ = ["StepResult", "Task", "check_actions"]
