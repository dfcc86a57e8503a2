"""Importing files that are laid out as legged_gym, Isaac Lab and rsl_rl lay them out."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import tert_zoo
from tert_zoo.cli import main
from tests.helpers import ROOT, run_script

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
SEEN = np.random.default_rng(0).normal(0, 1, (5, 235)).astype(np.float32)


def make_actor(inputs=235, hidden=(32, 16), outputs=12, activation=nn.ELU):
    widths, shared = [inputs, *hidden, outputs], activation()
    return nn.Sequential(*[m for i, width in enumerate(widths[1:]) for m in (nn.Linear(widths[i], width), shared)][:-1])


def save_export(actor, folder):
    torch.jit.script(actor).save(folder / "policy_1.pt")
    return folder / "policy_1.pt"


def save_checkpoint(actor, folder, extra=None, **changes):
    model = nn.ModuleDict({"actor": actor, "critic": make_actor(outputs=1)})
    optimizer = torch.optim.Adam(model.parameters())
    model["critic"](torch.zeros(235)).backward()
    optimizer.step()
    weights = model.state_dict() | {"std": torch.full((12,), 0.5)} | (extra or {})
    saved = {"model_state_dict": weights, "optimizer_state_dict": optimizer.state_dict(), "iter": 1500, "infos": None}
    torch.save(saved | changes, folder / "model_1500.pt")
    return folder / "model_1500.pt"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name.endswith("/data.pkl") else content)


def as_if_on_a_gpu(pickled):
    assert b"X\x03\x00\x00\x00cpu" in pickled
    return pickled.replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0")


layouts = pytest.mark.parametrize("save", [save_export, save_checkpoint])


@layouts
@pytest.mark.parametrize("inputs", [48, 235])
def test_a_file_from_a_gpu_acts_as_its_actor(tmp_path, save, inputs):
    (folder := tmp_path / "mes expériences").mkdir()
    path = save(actor := make_actor(inputs), folder)
    rewrite(path, as_if_on_a_gpu)
    policy = tert_zoo.load(f"legged-gym:{path}")
    action, _ = policy.predict({"proprio": SEEN[:, :48], "height_scan": SEEN[:, 48:]}, deterministic=True)
    np.testing.assert_allclose(action, actor(torch.from_numpy(SEEN[:, :inputs])).detach(), atol=1e-6)
    assert policy.env_options == {"kp": 20, "kd": 0.5, "action_limit": 100} | (
        {"privileged": True} if inputs > 48 else {}
    )
    assert policy.log_std is None if save is save_export else policy.log_std.exp().tolist() == pytest.approx([0.5] * 12)


def test_the_defaults_can_be_overridden(tmp_path):
    policy = tert_zoo.load(save_export(make_actor(48), tmp_path), env_options={"kp": 30, "action_limit": 0.01})
    assert policy.env_options == {"kp": 30, "kd": 0.5, "action_limit": 0.01}
    assert np.abs(policy.predict(SEEN[:, :48])[0]).max() == pytest.approx(0.01)


def test_an_export_gives_its_activation_and_a_checkpoint_takes_one(tmp_path):
    actor = make_actor(48, activation=nn.Tanh)
    exported, checkpoint = save_export(actor, tmp_path), save_checkpoint(actor, tmp_path)
    for policy in (tert_zoo.load(exported), tert_zoo.from_legged_gym(checkpoint, "tanh")):
        action, _ = policy.predict(SEEN[:, :48], deterministic=True)
        np.testing.assert_allclose(action, actor(torch.from_numpy(SEEN[:, :48])).detach(), atol=1e-6)
    with pytest.raises(ValueError, match="its activation is 'tanh', not 'elu'"):
        tert_zoo.from_legged_gym(exported, "elu")


@layouts
@pytest.mark.parametrize(("inputs", "outputs"), [(46, 12), (48, 18)])
def test_another_width_is_named(tmp_path, save, inputs, outputs):
    with pytest.raises(ValueError, match=f"has {inputs} inputs and {outputs} outputs; an A1's has 45, 48 or 235"):
        tert_zoo.load(save(make_actor(inputs, outputs=outputs), tmp_path))


@layouts
def test_a_cut_file_is_named(tmp_path, save):
    path = save(make_actor(), tmp_path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ValueError, match="cut short"):
        tert_zoo.load(path)


@pytest.mark.parametrize("how", ["script", "trace"])
@pytest.mark.parametrize(
    "activation", [lambda: nn.ELU(0.5), lambda: nn.LeakyReLU(0.2), lambda: nn.GELU("tanh"), nn.SELU]
)
def test_an_export_keeps_its_activations_parameter(tmp_path, how, activation):
    actor, seen = nn.Sequential(nn.Linear(48, 8), activation(), nn.Linear(8, 12)), torch.from_numpy(5 * SEEN[:, :48])
    (torch.jit.script(actor) if how == "script" else torch.jit.trace(actor, seen)).save(tmp_path / "policy.pt")
    tert_zoo.load(tmp_path / "policy.pt").save(tmp_path / "saved")
    np.testing.assert_allclose(
        tert_zoo.load(tmp_path / "saved").predict(seen.numpy())[0], actor(seen).detach(), atol=1e-5
    )


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory = nn.LSTM(48, 8)

    def forward(self, x):
        return self.memory(x)[0]


class Doubling(nn.Module):
    def forward(self, x):
        return 2 * x


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda at: save_export(Remembering(), at), "recurrent policy"),
        (
            lambda at: save_checkpoint(make_actor(), at, {"memory_a.rnn.weight_ih_l0": torch.ones(1)}),
            "recurrent policy",
        ),
        (lambda at: save_export(Doubling(), at), "holds a Doubling"),
        (lambda at: save_export(make_actor(activation=Doubling), at), "custom Doubling"),
        (lambda at: save_export(make_actor().append(nn.Tanh()), at), "its layers are"),
        (lambda at: save_export(make_actor().double(), at), "DoubleStorage"),
        (lambda at: save_checkpoint(make_actor(), at, input_norm_state_dict={}), "input_norm_state_dict"),
        (lambda at: save_export(nn.Sequential(*make_actor()[:3], nn.ELU(0.5), nn.Linear(16, 12)), at), "differ in"),
        (lambda at: save_checkpoint(make_actor(), at, {"encoder.0.weight": torch.ones(1)}), "encoder.0.weight"),
        (lambda at: save_checkpoint(make_actor(), at, {"actor.0.bias": torch.full((32,), np.nan)}), "NaN"),
        (lambda at: save_checkpoint(make_actor(), at, {"actor.2.weight": torch.ones(1).expand(10**6, 10**6)}), "limit"),
        (lambda at: torch.save(make_actor().state_dict(), at / "a.pt") or at / "a.pt", "no model_state_dict"),
    ],
)
def test_what_is_not_a_stock_actor_is_named(tmp_path, make, message):
    with pytest.raises(ValueError, match=message):
        tert_zoo.load(make(tmp_path))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_code_from_a_file_is_run(tmp_path):
    trap = Trap(tmp_path / "sprung")
    with pytest.raises(ValueError, match="needs the code of"):
        tert_zoo.load(save_checkpoint(make_actor(), tmp_path, infos=trap))
    rewrite(path := save_export(make_actor(), tmp_path), lambda _: f"cos\nmkdir\n(V{trap.path}\ntR.".encode())
    with pytest.raises(ValueError, match="holds a mkdir"):
        tert_zoo.load(path)
    assert not trap.path.exists()


def test_the_example(tmp_path):
    run_script(ROOT / "examples/import_legged_gym.py", save_export(make_actor(48), tmp_path), tmp_path / "mine")
    assert tert_zoo.load(tmp_path / "mine").env_options["kp"] == 20


@pytest.fixture(scope="module")
def reference_files(reference_weights, tmp_path_factory):
    actor, folder = make_actor(hidden=(512, 256, 128)), tmp_path_factory.mktemp("reference")
    actor.load_state_dict(load_file(reference_weights))
    return save_export(actor, folder), save_checkpoint(actor, folder)


def test_both_layouts_of_the_reference_policy_act_alike(reference_files):
    seen = {"proprio": SEEN[:, :48], "height_scan": SEEN[:, 48:]}
    np.testing.assert_array_equal(*(tert_zoo.load(f).predict(seen, deterministic=True)[0] for f in reference_files))


def test_a_policy_from_isaac_gym_walks_here(reference_files, backend, capsys):
    """It has never seen our engines, so this checks our joint order, frames, scales, scan and dynamics."""
    flags = f"--episodes 1 --max-level 5 --seeds validation --env friction=1 --env added_mass=0 --backend {backend}"
    assert main(["eval", str(reference_files[backend != "mujoco"]), *flags.split(), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]["all"]
    assert scores["crossed"] >= 0.9
    assert 0.33 <= scores["speed"] <= 0.45
