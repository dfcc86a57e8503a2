"""Run under torchrun: each training command in turn, printing what each rank ends with.

Each rank works in a folder of its own, as on machines with no shared disk. KILL_AT kills rank 1 in mid-run,
CORES stands for the machine's, and PLUGIN goes to the first command.
"""

import hashlib
import json
import os
import signal
import sys
from contextlib import nullcontext

import safetensors.torch
import torch

from tert_gym.task import Task
from tert_zoo import rendezvous
from tert_zoo.cli import main
from tert_zoo.train.run import Run

RANK = os.environ["RANK"]
seen, given, real_step, real_save = {}, {}, Task.step, Run.save_checkpoint


def digest(content):
    return hashlib.sha256(content).hexdigest()


def step(task, actions):
    seen.setdefault("start", digest(task.state.position.tobytes()))
    seen.update(robots=task.count, steps=seen.get("steps", 0) + 1)
    if RANK == "1" and seen["steps"] == int(os.environ.get("KILL_AT", 0)):
        os.kill(os.getpid(), signal.SIGKILL)
    return real_step(task, actions)


def save_checkpoint(run, model, optimizer, progress, **more):
    seen.update(
        weights=digest(safetensors.torch.save({k: w.to("cpu", copy=True) for k, w in model.state_dict().items()})),
        rate=optimizer.param_groups[0]["lr"],
    )
    seen.update(
        threads=given.setdefault("threads", torch.get_num_threads()), interface=os.environ.get("GLOO_SOCKET_IFNAME")
    )
    torch.set_num_threads(1)  # with more threads than there are cores, the ranks would crawl
    real_save(run, model, optimizer, progress, **more)


Task.step, Run.save_checkpoint = step, save_checkpoint
if cores := os.environ.get("CORES"):
    os.sched_getaffinity = lambda pid: range(int(cores))
plugins = [f"--plugin={os.environ['PLUGIN']}"] if "PLUGIN" in os.environ else []
os.makedirs(f"rank-{RANK}", exist_ok=True)
os.chdir(f"rank-{RANK}")
with rendezvous.joined(os.environ.get("DEVICE", "cpu")) if len(sys.argv) > 2 else nullcontext():
    if len(sys.argv) > 2:  # one meeting serves all the commands
        rendezvous.joined = nullcontext
    for command in sys.argv[1:]:
        seen.clear()
        if status := main([*plugins, "train", *command.split()]):
            sys.exit(status)
        plugins = []
        os.write(1, f"{json.dumps(seen | {'command': command, 'rank': RANK})}\n".encode())
