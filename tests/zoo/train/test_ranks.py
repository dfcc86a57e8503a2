"""Two ranks under torchrun, on gloo over loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest

import tert_zoo
from tert_zoo import rendezvous
from tests.helpers import PLUGIN, ROOT, TINY_STUDENT

PPO = "--set=robots=4 --set=steps=384 --set=rollout_steps=24 --checkpoint-seconds=0"
STUDENT = " ".join(f"--set={name}={value}" for name, value in TINY_STUDENT.items()) + " --checkpoint-seconds=0"
# Each command, its steps in all, and a step of rank 1 that comes after a checkpoint.
RUNS = {"teacher": (f"teacher {PPO}", 384, 60), "tert": (f"tert --teacher=teacher-a1 {STUDENT}", 120, 25)}
OWN_TASK = "--env=terrain=gaps --env=reward_weights.roll=-1 --env=observation=[gravity,feet_down]"
COMMANDS = [f"{kind} {PPO}" for kind in ("gru", f"stacked-ppo {OWN_TASK}", "rolldrop")]
COMMANDS += [f"rma --teacher=teacher-a1 {STUDENT}"]


def torchrun(folder, *commands, **variables):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    done = subprocess.run(
        [sys.executable, *launch, ROOT / "tests/ranked_training.py", *commands],
        capture_output=True,
        text=True,
        cwd=folder,
        env={name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"} | variables,
        timeout=300,
    )
    return done, [json.loads(line[line.index("{") :]) for line in done.stdout.splitlines() if '{"' in line]


def assert_ranks_agree(reports, command):
    first, second = (report for report in reports if report["command"] == command)
    assert (first["weights"], first["rate"]) == (second["weights"], second["rate"])
    assert first["start"] != second["start"]
    assert first["robots"] == second["robots"] == 2
    return first


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two jobs that are killed, and then one that resumes both and runs `COMMANDS`. Each start takes many seconds."""
    folder, killed = tmp_path_factory.mktemp("ranks"), {}
    for kind, (command, _, kill_at) in RUNS.items():
        done, reports = torchrun(folder, command, KILL_AT=str(kill_at))
        killed[kind] = (
            done.returncode,
            reports,
            tert_zoo.load(folder / f"rank-0/runs/{kind}-quick-0/policy").config.steps,
        )
    done, reports = torchrun(folder, *(f"{kind} --resume" for kind in RUNS), *COMMANDS, CORES="5", PLUGIN=PLUGIN)
    assert done.returncode == 0, done.stderr
    return folder, killed, reports


def test_ranks_have_their_own_robots_and_the_same_weights_and_only_the_first_writes(trained):
    folder, _, reports = trained
    for command in COMMANDS:
        steps = json.loads((folder / f"rank-0/runs/{command.split()[0]}-quick-0/policy/config.json").read_text())[
            "steps"
        ]
        assert steps == 4 * assert_ranks_agree(reports, command)["steps"] == (120 if "rma" in command else 384)
    assert list((folder / "rank-1").iterdir()) == []
    assert {(report["threads"], report["interface"]) for report in reports} == {(2, "lo")}


@pytest.mark.parametrize("kind", RUNS)
def test_a_killed_rank_ends_the_job_and_resume_continues_it(trained, kind):
    (folder, killed, reports), steps = trained, RUNS[kind][1]
    status, early_reports, reached = killed[kind]
    assert (status != 0, early_reports) == (True, []) and 0 < reached < steps
    assert 4 * assert_ranks_agree(reports, f"{kind} --resume")["steps"] == steps - reached
    assert tert_zoo.load(folder / f"rank-0/runs/{kind}-quick-0/policy").config.steps == steps


def test_a_first_machine_whose_name_is_loopback_offers_the_address_that_faces_the_others(monkeypatch):
    assert rendezvous.interface_of(rendezvous.address_towards("127.0.1.1")) == "lo"
    monkeypatch.setattr(rendezvous, "address_towards", {"192.0.2.2": "192.0.2.1"}.get)
    reached_from = ["127.0.0.1", "192.0.2.2", "192.0.2.3"]
    assert [rendezvous.own_address(reached_from, rank) for rank in range(3)] == ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
    assert rendezvous.own_address(["127.0.0.1"] * 2, 1) == "127.0.0.1"
