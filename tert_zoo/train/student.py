"""Training the blind student in a run folder, with checkpoints and logs."""

from contextlib import closing, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from torch.utils.tensorboard import SummaryWriter

from tert_gym import robot
from tert_gym.config import Options
from tert_zoo import ranks
from tert_zoo.files import write_atomically
from tert_zoo.policies import Policy
from tert_zoo.policies.folder import CONFIG_FILE, WEIGHTS_FILE
from tert_zoo.sb3.description import Observe
from tert_zoo.settings import to_values
from tert_zoo.train.imitation import GPTImitation
from tert_zoo.train.imitation.dataset import Steps
from tert_zoo.train.imitation.trainer import Position
from tert_zoo.train.recipes.student import StudentRecipe
from tert_zoo.train.run import Run
from tert_zoo.train.setup import Setup
from tert_zoo.train.student_env import StudentEnv

_UPDATES_PER_LOG = 20


def train_student(setup: Setup[StudentRecipe], teacher: Policy | None) -> Policy:
    """A resumed run has a copy of its teacher."""
    recipe, run = setup.recipe, setup.run
    if setup.resume:
        teacher = _kept_teacher(run, teacher)
    if teacher is None:
        raise ValueError("name the teacher with --teacher: a policy folder, or a name such as teacher-a1")
    with closing(StudentEnv(recipe, teacher)) as env:
        recorder = _Recorder(setup)
        imitation = GPTImitation(
            teacher,
            env,
            _observed(recipe, env.task_options),
            action_bounds=np.trunc(100 * robot.ACTION_RANGE) / 100 if recipe.within_joint_limits else None,
            seed=setup.seed,
            device=setup.device,
            callback=recorder.record,
            **recipe.imitation_settings(),
        )
        with setup.opened(), closing(recorder):
            if not keeps_teacher(run):
                ranks.on_leader(teacher.save)(run.folder / "teacher")
            recorder.restore(imitation)
            imitation.learn()
            return recorder.finish(imitation)


def _observed(recipe: StudentRecipe, options: Options) -> Observe:
    layout = options.layouts()["proprio"]
    seen = layout.measured | (not recipe.measured_only)
    if not recipe.action_tokens and "last_action" in layout:
        seen[layout.slices["last_action"]] = False
    return "proprio" if seen.all() else {"proprio": np.flatnonzero(seen).tolist()}


@ranks.on_leader
def keeps_teacher(run: Run) -> bool:
    return all((run.folder / "teacher" / name).exists() for name in (CONFIG_FILE, WEIGHTS_FILE))


@ranks.on_leader
def _kept_teacher(run: Run, given: Policy | None) -> Policy | None:
    if not keeps_teacher(run):
        return given
    kept = Policy.from_folder(run.folder / "teacher")
    if given is not None and given.fingerprint() != kept.fingerprint():
        raise ValueError(
            f"{run.folder} was started with another teacher, or with other gains, scaling or commands; "
            "--out and --resume alone use its own"
        )
    return kept


class _Recorder:
    """Between the imitation's steps: logs, reports and saves. Each round's data is written once."""

    def __init__(self, setup: Setup[StudentRecipe]) -> None:
        self._setup, self._recipe, self._run = setup, setup.recipe, setup.run
        self._all_updates = sum(self._recipe.budget(stage).updates for stage in ("pretrain", "correct"))
        self._data_folder = self._run.folder / "data"
        self._saved_rounds = self._seen_updates = 0
        self._log: SummaryWriter | None = None

    def restore(self, imitation: GPTImitation) -> None:
        if ranks.rank() == 0:
            self._log = SummaryWriter(str(self._run.log_folder))
        if progress := self._run.load_checkpoint(imitation.network, imitation.optimizer):
            self._saved_rounds = progress.pop("rounds")
            imitation.position = Position(**progress)
            self._seen_updates = imitation.position.updates
            imitation.dataset = [self._read_round(index) for index in range(self._saved_rounds)]

    def record(self, imitation: GPTImitation) -> None:
        position, figures = imitation.position, imitation.figures()
        done = position.updates / max(self._all_updates, 1)
        if position.updates > self._seen_updates:  # and so not in the middle of a collection
            self._seen_updates = position.updates
            if self._log is not None and position.stage_updates % _UPDATES_PER_LOG == 1:
                for name, value in (figures | {"steps": position.steps}).items():
                    self._log.add_scalar(f"{position.stage}/{name}", value, position.updates)
            self._setup.keep_snapshot(done, lambda: imitation.policy)
            if self._setup.checkpoint_is_due():
                self._save(imitation)
        self._setup.report(position.steps, figures | {"updates": position.updates, "done": done})

    def finish(self, imitation: GPTImitation) -> Policy:
        """Save for the last time, and drop the data, which only resuming needs."""
        imitation.dataset.clear()
        policy = self._save(imitation)
        self._delete_rounds()
        return policy

    def close(self) -> None:
        if self._log is not None:
            self._log.close()

    def _save(self, imitation: GPTImitation) -> Policy:
        for index in range(self._saved_rounds, len(imitation.dataset)):
            self._write_round(index, ranks.gather_on_leader(imitation.dataset[index]))
        self._saved_rounds = len(imitation.dataset)
        progress = asdict(imitation.position) | {"rounds": self._saved_rounds}
        self._run.save_checkpoint(imitation.network, imitation.optimizer, progress)
        policy = imitation.policy
        policy.config = replace(policy.config, recipe=to_values(self._recipe))
        self._run.save_policy(policy)
        return policy

    @ranks.on_leader
    def _write_round(self, index: int, shares: list[Steps]) -> None:
        self._data_folder.mkdir(exist_ok=True)
        whole = shares[0] if len(shares) == 1 else Steps(*map(np.concatenate, zip(*shares, strict=True)))
        write_atomically(self._round_file(index), safetensors.numpy.save(whole._asdict()))

    @ranks.on_leader
    def _delete_rounds(self) -> None:
        for path in self._data_folder.glob("*round-[0-9][0-9][0-9][0-9]*.safetensors*"):
            path.unlink()
        with suppress(OSError):  # it is gone already, or holds a file that is not ours
            self._data_folder.rmdir()

    def _read_round(self, index: int) -> Steps:
        """This rank's share. The ranks divide the robots equally, so each share begins with one robot's first step."""
        shares: list[Steps] = []

        def read(count: int) -> None:
            try:
                whole = Steps(**safetensors.numpy.load_file(self._round_file(index)))
            except (OSError, safetensors.SafetensorError) as error:
                raise ValueError(f"cannot resume without {self._round_file(index)}: {error}") from None
            shares.extend(map(Steps._make, zip(*(np.split(array, count) for array in whole), strict=True)))

        ranks.on_leader(read)(ranks.size())
        return ranks.scatter(shares)

    def _round_file(self, index: int) -> Path:
        return self._data_folder / f"round-{index:04d}.safetensors"
