"""From nothing to a blind student: the teacher's run, and then the student's, in one folder."""

from dataclasses import dataclass
from pathlib import Path

from tert_gym.config import check_integer
from tert_zoo.devices import check_device
from tert_zoo.policies import Policy
from tert_zoo.train.run import Report, Run
from tert_zoo.train.settings import to_values
from tert_zoo.train.student import keeps_teacher, train_student
from tert_zoo.train.student_recipes import STUDENT_RECIPES, StudentRecipe
from tert_zoo.train.teacher_recipes import TEACHER_RECIPES, TeacherRecipe
from tert_zoo.train.terrain_ppo import train_ppo


@dataclass(frozen=True)
class PipelineRecipe:
    teacher: TeacherRecipe
    tert: StudentRecipe


PIPELINE_RECIPES = {name: PipelineRecipe(recipe, STUDENT_RECIPES[name]) for name, recipe in TEACHER_RECIPES.items()}


def train_all(
    recipe: PipelineRecipe,
    folder: str | Path,
    seed: int = 0,
    device: str = "cpu",
    resume: bool = False,
    checkpoint_seconds: float = 30.0,
    report_teacher: Report = lambda steps, figures: None,
    report_student: Report = lambda steps, figures: None,
) -> Policy:
    """Train in `folder`/teacher and `folder`/tert, or continue there, and return the student."""
    check_integer("seed", seed, 0, 2**32 - 1)
    check_device(device)
    run, settings = Run(folder, "all"), {"recipe": to_values(recipe), "seed": seed}
    run.check_start(settings, resume)
    first, second = (Run(run.folder / kind, kind) for kind in ("teacher", "tert"))
    with run.opened(settings, resume):
        teacher = None
        if not keeps_teacher(second):
            teacher = train_ppo(
                recipe.teacher, first.folder, seed, device, first.exists(), checkpoint_seconds, report_teacher
            )
        return train_student(
            recipe.tert, teacher, second.folder, seed, device, second.exists(), checkpoint_seconds, report_student
        )
