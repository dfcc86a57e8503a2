"""A training run's folder: its settings, its one checkpoint, its logs and its latest policy."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock
import safetensors.torch
from torch import nn
from torch.optim import Optimizer

from tert_zoo import ranks
from tert_zoo.files import check_not_lfs_pointer, json_bytes, read_json_object, write_atomically
from tert_zoo.policies import Policy
from tert_zoo.policies.folder import CONFIG_FILE, WEIGHTS_FILE, read_config
from tert_zoo.settings import describe_changes, flatten
from tert_zoo.train.migrations import FORMAT_VERSION, migrated


class Run:
    """`kind` is the `tert train` command that the folder belongs to. Of several ranks, only the first touches it."""

    def __init__(self, folder: str | Path, kind: str) -> None:
        folder = Path(folder).expanduser()
        self.folder, self.kind = folder, kind
        self._lock_file = folder / ".lock"
        self.settings_file = folder / "run.json"
        self.checkpoint_file = folder / "checkpoint.safetensors"
        self.policy_folder = folder / "policy"
        self.log_folder = folder / "tensorboard"
        self._saved_at = time.monotonic()

    @ranks.on_leader
    def exists(self) -> bool:
        return self.settings_file.is_file()

    @ranks.on_leader
    def check_start(self, settings: dict[str, Any], resume: bool) -> None:
        """A new run needs an unused folder, and a resumed one the recipe and seed that it began with."""
        if resume:
            was, now = (given["recipe"] | {"seed": given["seed"]} for given in (self.settings(), settings))
            if changes := describe_changes(was, now):
                raise ValueError(
                    f"{self.folder} was started with other settings ({changes}); --out and --resume alone use its own"
                )
            self._check_policy_replaceable(settings)
        elif self.folder.exists() and (not self.folder.is_dir() or set(self.folder.iterdir()) - {self._lock_file}):
            raise FileExistsError(f"{self.folder} already exists; continue it with --resume, or choose another --out")

    @contextmanager
    def opened(self, settings: dict[str, Any], resume: bool) -> Iterator[None]:
        """Hold the folder, and start a new run in it unless `resume`. Nothing is written before the lock is ours."""

        @ranks.on_leader
        def enter(stack: ExitStack) -> None:
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(self._lock_file, blocking=False))
            except filelock.Timeout:
                raise FileExistsError(f"another process is training in {self.folder}; stop it first") from None
            self.check_start(settings, resume)
            if not resume:
                content = {"format_version": FORMAT_VERSION, "kind": self.kind, **settings}
                write_atomically(self.settings_file, json_bytes(content))

        with ExitStack() as stack:
            enter(stack)
            yield

    @ranks.on_leader
    def settings(self) -> dict[str, Any]:
        if not self.exists():
            raise FileNotFoundError(f"there is no run to resume in {self.folder}; name its folder with --out")
        saved = read_json_object(self.settings_file)
        if saved.get("kind") != self.kind:
            raise ValueError(
                f"{self.settings_file} has the kind {saved.get('kind')!r}, so `tert train {self.kind}` cannot resume it"
            )
        return migrated(saved, self.settings_file)

    def _check_policy_replaceable(self, settings: dict[str, Any]) -> None:
        """A policy is written after its checkpoint, so one that is ahead of it, or another's, was put there since."""
        if not (self.policy_folder / CONFIG_FILE).exists():
            return
        config = read_config(self.policy_folder)
        # A migration adds settings that an older policy's recipe lacks.
        same_recipe = config.recipe and flatten(config.recipe).items() <= flatten(settings["recipe"]).items()
        if not same_recipe or config.seed != settings["seed"]:
            reason = "it does not come from this run"
        elif not self.checkpoint_file.exists():
            reason = f"{self.checkpoint_file} is gone, so training would start from nothing"
        elif (config.steps or 0) > (steps := self._read_checkpoint(with_tensors=False)[0]["steps"]):
            reason = f"it has {config.steps:,} steps, and the checkpoint only {steps:,}"
        else:
            return
        raise FileExistsError(f"--resume would replace {self.policy_folder}, but {reason}; move it away first")

    @ranks.on_leader
    def checkpoint_is_due(self, seconds: float) -> bool:
        return time.monotonic() - self._saved_at >= seconds

    @ranks.on_leader
    def save_policy(self, policy: Policy) -> None:
        policy.save(self.policy_folder)

    def snapshot_folder(self, share: float) -> Path:
        return self.folder / "snapshots" / f"{share:g}"

    @ranks.on_leader
    def has_snapshot(self, share: float) -> bool:
        return all((self.snapshot_folder(share) / name).exists() for name in (CONFIG_FILE, WEIGHTS_FILE))

    @ranks.on_leader
    def save_snapshot(self, share: float, policy: Policy) -> None:
        policy.save(self.snapshot_folder(share))

    @ranks.on_leader
    def save_checkpoint(
        self, model: nn.Module, optimizer: Optimizer, progress: dict[str, Any], **more_optimizers: Optimizer
    ) -> None:
        tensors = model.state_dict(prefix="model.")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FloatingPointError(f"the weights are no longer finite; {self.folder} keeps the last good checkpoint")
        for part, each in ({"optimizer": optimizer} | more_optimizers).items():
            for index, moments in each.state_dict()["state"].items():
                tensors |= {f"{part}.{index}.{name}": tensor for name, tensor in moments.items()}
        metadata = {"format_version": "1", "progress": json.dumps(progress)}
        # On a GPU, a GRU's weights share one buffer, which safetensors refuses.
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        write_atomically(self.checkpoint_file, safetensors.torch.save(tensors, metadata))
        self._saved_at = time.monotonic()

    def load_checkpoint(
        self, model: nn.Module, optimizer: Optimizer, **more_optimizers: Optimizer
    ) -> dict[str, Any] | None:
        """Restore them, and return the progress saved with them; None if the run has no checkpoint yet."""
        if not ranks.on_leader(self.checkpoint_file.exists)():
            return None
        progress, tensors = self._read_checkpoint()
        optimizers = {"optimizer": optimizer} | more_optimizers
        weights, states = {}, {part: each.state_dict() for part, each in optimizers.items()}
        for key, tensor in tensors.items():
            part, name = key.split(".", 1)
            if part == "model":
                weights[name] = tensor
            else:
                index, moment = name.split(".")
                states[part]["state"].setdefault(int(index), {})[moment] = tensor
        model.load_state_dict(weights)
        for part, each in optimizers.items():
            each.load_state_dict(states[part])
        return progress

    @ranks.on_leader
    def _read_checkpoint(self, with_tensors: bool = True) -> tuple[dict[str, Any], dict[str, Any]]:
        check_not_lfs_pointer(self.checkpoint_file)
        try:
            with safetensors.safe_open(self.checkpoint_file, "pt") as file:
                tensors = {key: tensor.clone() for key, tensor in file.get_tensors().items()} if with_tensors else {}
                return json.loads(file.metadata()["progress"]), tensors
        except safetensors.SafetensorError as error:
            raise ValueError(f"cannot read {self.checkpoint_file}: {error}") from None
