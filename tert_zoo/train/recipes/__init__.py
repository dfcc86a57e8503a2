"""Every kind of training, and its recipes."""

from collections.abc import Mapping
from dataclasses import dataclass

from tert_zoo.train.recipes.ppo import PpoRecipe
from tert_zoo.train.recipes.rolldrop import ROLLDROP_RECIPES
from tert_zoo.train.recipes.student import RMA_RECIPES, STUDENT_RECIPES, StudentRecipe
from tert_zoo.train.recipes.terrain import BLIND_RECIPES, TEACHER_RECIPES, TeacherRecipe


@dataclass(frozen=True)
class PipelineRecipe:
    """From nothing to a blind student."""

    teacher: TeacherRecipe
    tert: StudentRecipe


AnyRecipe = PpoRecipe | StudentRecipe | PipelineRecipe

PIPELINE_RECIPES = {name: PipelineRecipe(recipe, STUDENT_RECIPES[name]) for name, recipe in TEACHER_RECIPES.items()}
RECIPES: dict[str, Mapping[str, AnyRecipe]] = {
    "teacher": TEACHER_RECIPES,
    "tert": STUDENT_RECIPES,
    "all": PIPELINE_RECIPES,
    "rma": RMA_RECIPES,
    **BLIND_RECIPES,
    "rolldrop": ROLLDROP_RECIPES,
}
