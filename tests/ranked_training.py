"""Run under torchrun: each training command in turn, printing what each rank ends with.

Each rank works in a folder of its own, as on machines with no shared disk. KILL_AT kills rank 1 in mid-run.
"""

import hashlib
import json
import os
import signal
import sys
from contextlib import nullcontext

import safetensors.torch

from tert_gym.task import Task
from tert_zoo import ranks
from tert_zoo.cli import main
from tert_zoo.train.run import Run

RANK = os.environ["RANK"]
seen, real_step, real_save = {}, Task.step, Run.save_checkpoint


def digest(content):
    return hashlib.sha256(content).hexdigest()


def step(task, actions):
    seen.setdefault("start", digest(task.state.position.tobytes()))
    seen.update(robots=task.count, steps=seen.get("steps", 0) + 1)
    if RANK == "1" and seen["steps"] == int(os.environ.get("KILL_AT", 0)):
        os.kill(os.getpid(), signal.SIGKILL)
    return real_step(task, actions)


def save_checkpoint(run, model, optimizer, progress, **more):
    seen.update(weights=digest(safetensors.torch.save(model.state_dict())), rate=optimizer.param_groups[0]["lr"])
    real_save(run, model, optimizer, progress, **more)


Task.step, Run.save_checkpoint = step, save_checkpoint
os.makedirs(f"rank-{RANK}", exist_ok=True)
os.chdir(f"rank-{RANK}")
with ranks.joined("cpu") if len(sys.argv) > 2 else nullcontext():
    if len(sys.argv) > 2:  # one meeting serves all the commands
        ranks.joined = nullcontext
    for command in sys.argv[1:]:
        seen.clear()
        if status := main(["train", *command.split()]):
            sys.exit(status)
        os.write(1, f"{json.dumps(seen | {'command': command, 'rank': RANK})}\n".encode())
