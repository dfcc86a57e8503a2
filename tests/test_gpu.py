"""Training on a GPU, and leaving it. Where there is one, the other tests' Warp and SB3 models take it too."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch

import tert_zoo
from tert_zoo.cli import main
from tests import released
from tests.helpers import ROOT
from tests.zoo.train.test_ranks import PPO, STUDENT, assert_ranks_agree

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.mark.parametrize("kind", released.RUNS)
def test_each_trainer_runs_on_the_gpu_and_its_checkpoint_opens_on_the_cpu(tmp_path, kind):
    flags = [f"--set={setting}" for setting in released.RUNS[kind][0].split() if "mixed_precision" not in setting]
    flags += ["--teacher=teacher-a1"] if kind in ("tert", "rma") else []
    assert main(["train", kind, f"--out={tmp_path / kind}", "--device=cuda", *flags]) == 0
    trained = released.policy_actions(released.final_policy(tmp_path / kind))
    assert main(["train", kind, f"--out={tmp_path / kind}", "--resume"]) == 0
    assert released.policy_actions(released.final_policy(tmp_path / kind)) == trained


@pytest.mark.parametrize("name", tert_zoo.list_policies())
def test_a_policy_acts_on_the_gpu_as_on_the_cpu(name):
    policy = tert_zoo.load(name)
    expected = released.actions(policy, policy.config.shapes())
    np.testing.assert_allclose(released.actions(policy.to("cuda"), policy.config.shapes()), expected, atol=1e-3)


def test_two_ranks_agree_over_nccl(tmp_path):
    """As two machines that meet on loopback. NCCL lets them share one GPU once it takes them for different hosts."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    commands = [f"{kind} {PPO} --device=cuda:0" for kind in ("teacher", "gru", "rolldrop")]
    commands.append(f"tert --teacher=teacher-a1 {STUDENT} --device=cuda:0")
    launch = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    nodes = [
        subprocess.Popen(
            [*launch, f"--master-port={port}", f"--node-rank={node}", ROOT / "tests/ranked_training.py", *commands],
            stdout=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"NCCL_HOSTID": f"node-{node}", "NCCL_SOCKET_IFNAME": "lo", "DEVICE": "cuda:0"},
        )
        for node in range(2)
    ]
    try:
        lines = [line for node in nodes for line in node.communicate(timeout=200)[0].splitlines()]
    finally:
        for node in nodes:
            node.terminate()
    assert [node.returncode for node in nodes] == [0, 0]
    for command in commands:
        assert_ranks_agree([json.loads(line[line.index("{") :]) for line in lines if '{"' in line], command)
