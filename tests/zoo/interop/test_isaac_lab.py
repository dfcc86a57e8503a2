"""Isaac Lab's files, and telling them from legged_gym's. Each is made here, in the layout that its library gives it."""

import copy

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import tert_zoo
from tert_gym.robot import JOINT_NAMES
from tests.helpers import ROOT
from tests.zoo.interop.test_importing import SEEN, make_actor, save_checkpoint, save_export

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
PHYSX = [JOINT_NAMES.index(f"{leg}_{part}") for part in ("hip", "thigh", "calf") for leg in ("FL", "FR", "RL", "RR")]
NEWTON = list(range(12))
OBSERVATION = {"proprio": SEEN[:, :48], "height_scan": SEEN[:, 48:]}
ENV_YAML = """\
sim:
  dt: 0.005
  gravity: !!python/tuple [0.0, 0.0, -9.81]
  physx: {solver_type: 1}
decimation: 4
scene:
  robot:
    spawn: {usd_path: /Robots/Unitree/A1/a1.usd}
    init_state:
      joint_pos: {.*L_hip_joint: 0.1, .*R_hip_joint: -0.1,
        'F[L,R]_thigh_joint': 0.8, 'R[L,R]_thigh_joint': 1.0, .*_calf_joint: -1.5}
    actuators:
      base_legs: {joint_names_expr: [.*_hip_joint, .*_thigh_joint, .*_calf_joint], stiffness: 30.0, damping: {.*: 0.6}}
  height_scanner:
    pattern_cfg: {resolution: 0.1, size: [1.6, 1.0], ordering: xy}
observations:
  policy:
    concatenate_terms: true
    history_length: null
    base_lin_vel: {func: 'isaaclab.envs.mdp.observations:base_lin_vel', params: {}, clip: null, scale: null}
    base_ang_vel: {func: 'isaaclab.envs.mdp.observations:base_ang_vel', params: {}, scale: null, history_length: 0}
    projected_gravity: {func: 'isaaclab.envs.mdp.observations:projected_gravity', modifiers: null}
    velocity_commands: {func: 'isaaclab.envs.mdp.observations:generated_commands'}
    joint_pos:
      func: isaaclab.envs.mdp.observations:joint_pos_rel
      params: {asset_cfg: {joint_names: null, joint_ids: !!python/object/apply:builtins.slice [null, null, null]}}
    joint_vel: {func: 'isaaclab.envs.mdp.observations:joint_vel_rel', scale: 1.0}
    actions: {func: 'isaaclab.envs.mdp.observations:last_action'}
    height_scan: {func: 'isaaclab.envs.mdp.observations:height_scan', clip: !!python/tuple [-1.0, 1.0]}
actions:
  joint_pos:
    class_type: isaaclab.envs.mdp.actions.joint_actions:JointPositionAction
    joint_names: [.*]
    scale: 0.25
    preserve_order: false
commands:
  base_velocity:
    ranges: {lin_vel_x: !!python/tuple [0.0, 2.0], lin_vel_y: [-0.5, 0.5], ang_vel_z: [-1.0, 1.0]}
"""


def as_isaac_lab_shows(ours, joints):
    """From (n, 235) of our values, by the table in docs/interop.md."""
    base = ours[:, :12] / torch.tensor([2, 2, 2, 0.25, 0.25, 0.25, 1, 1, 1, 2, 2, 0.25])
    angles, speeds, action = (ours[:, start : start + 12][:, joints] for start in (12, 24, 36))
    scan = ours[:, 48:].reshape(-1, 17, 11).transpose(1, 2).flatten(1) / 5
    return torch.cat([base, angles, speeds / 0.05, action, scan], dim=1)


def assert_acts_as(policy, network, joints=PHYSX, columns=slice(None)):
    theirs = network(as_isaac_lab_shows(torch.from_numpy(SEEN), joints)[:, columns]).detach()
    np.testing.assert_allclose(policy.predict(OBSERVATION, deterministic=True)[0][:, joints], theirs, atol=1e-4)


class EmpiricalNormalization(nn.Module):
    def __init__(self, size=235):
        super().__init__()
        self.eps = 0.01
        for name, values in {
            "_mean": torch.randn(1, size),
            "_var": torch.ones(1, size),
            "_std": torch.rand(1, size) + 1,
        }.items():
            self.register_buffer(name, values)
        self.register_buffer("count", torch.tensor(7))

    def forward(self, x):
        return (x - self._mean) / (self._std + self.eps)


class _TorchPolicyExporter(nn.Module):
    def __init__(self, actor, normalizer):
        super().__init__()
        self.actor, self.normalizer = actor, normalizer

    def forward(self, x):
        return self.actor(self.normalizer(x))


class _TorchMLPModel(nn.Module):
    def __init__(self, mlp, obs_normalizer):
        super().__init__()
        self.mlp, self.obs_normalizer, self.deterministic_output = mlp, obs_normalizer, nn.Identity()

    def forward(self, x):
        return self.mlp(self.obs_normalizer(x))


def save(form, actor, normaliser, folder):
    if form.startswith("_"):
        return save_export(globals()[form](actor, normaliser), folder)
    std, moments = torch.linspace(0.1, 1.2, 12), normaliser.state_dict
    old, new = actor.state_dict(prefix="actor."), actor.state_dict(prefix="mlp.") | moments(prefix="obs_normalizer.")
    critic = EmpiricalNormalization(3).state_dict(prefix="critic_obs_normalizer.")
    saved = {
        "2": {
            "model_state_dict": old | {"std": std},
            "critic_obs_norm_state_dict": critic,
            "obs_norm_state_dict": moments(),
        },
        "3": {"model_state_dict": old | {"log_std": std.log()} | moments(prefix="actor_obs_normalizer.") | critic},
        "4": {"actor_state_dict": new | {"std": std}, "critic_state_dict": critic},
        "5": {"actor_state_dict": new | {"distribution.log_std_param": std.log()}},
    }[form]
    torch.save(saved | {"iter": 9, "infos": None}, folder / "model_9.pt")
    return folder / "model_9.pt"


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize(("origin", "joints"), [("isaac-lab", PHYSX), ("isaac-lab-newton", NEWTON)])
@pytest.mark.parametrize("form", ["2", "3", "4", "5", "_TorchPolicyExporter", "_TorchMLPModel"])
def test_every_form_of_file_acts_as_its_actor(tmp_path, form, origin, joints, normalised):
    actor, normaliser = make_actor(), EmpiricalNormalization() if normalised else nn.Identity()
    tert_zoo.load(f"{origin}:{save(form, actor, normaliser, tmp_path)}").save(tmp_path / "saved")
    policy = tert_zoo.load(tmp_path / "saved")
    assert_acts_as(policy, nn.Sequential(normaliser, actor), joints)
    assert policy.env_options == {"privileged": True, "kp": 25, "kd": 0.5, "action_limit": 100}
    if form.isdigit():
        np.testing.assert_allclose(policy.log_std.detach().exp()[joints], np.linspace(0.1, 1.2, 12), atol=1e-6)


def beside_params(folder, actor, old="", new="", agent="policy: {activation: elu}"):
    assert old in ENV_YAML
    (folder / "params").mkdir()
    (folder / "params/env.yaml").write_text(ENV_YAML.replace(old, new))
    (folder / "params/agent.yaml").write_text(agent)
    return save("3", actor, nn.Identity(), folder)


def test_the_yaml_gives_the_origin_gains_commands_activation_and_clip_to_a_checkpoint_and_its_export(tmp_path, caplog):
    actor = make_actor(activation=nn.Tanh)
    checkpoint = beside_params(tmp_path, actor, agent="clip_actions: 6.0\r\nactor: {activation: tanh}\r\n")
    (tmp_path / "exported").mkdir()
    for path in (checkpoint, save("_TorchPolicyExporter", actor, nn.Identity(), tmp_path / "exported")):
        assert_acts_as(policy := tert_zoo.load(path), actor)
        assert policy.env_options == {"privileged": True, "kp": 30, "kd": 0.6, "action_limit": 6}
        assert policy.config.command_range == [[0, 2], [-0.5, 0.5], [-1, 1]]
    assert caplog.text.count("is read as isaac-lab: Isaac Lab's env.yaml") == 2


@pytest.mark.parametrize("change", ["newton", "no velocity", "scale"])
def test_the_yaml_gives_the_engine_the_terms_and_their_scales(tmp_path, change):
    if change == "newton":
        path = beside_params(tmp_path, actor := make_actor(), "physx:", "newton_cfg:")
        assert_acts_as(tert_zoo.load(path), actor, NEWTON)
    elif change == "no velocity":
        path = beside_params(tmp_path, actor := make_actor(232), "    base_lin_vel: {", "    base_lin_vel: null # {")
        assert_acts_as(tert_zoo.load(path), actor, columns=slice(3, None))
    else:
        path, factors = beside_params(tmp_path, actor := make_actor(), "scale: 1.0", "scale: 0.05"), torch.ones(235)
        factors[24:36] = 0.05
        assert_acts_as(tert_zoo.load(path), lambda seen: actor(seen * factors))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("A1/a1.usd", "Go2/go2.usd", "go2.usd, which is not an A1"),
        ("scale: 0.25", "scale: 0.5", r"its action scale is \[0.5"),
        ("-1.5}", "-1.8}", "its default pose is"),
        ("decimation: 4", "decimation: 2", "its control step is 0.01"),
        ("history_length: null", "history_length: 5", "has a history"),
        ("observations:last_action", "observations:gait_phase", "unknown observation term 'gait_phase'"),
        ("stiffness: 30.0", "stiffness: {.*hip.*: 9, .*(thigh|calf).*: 30}", r"stiffness is \[9.0, 30.0\]"),
        ("    base_lin_vel: {", "    base_lin_vel: null # {", "has 235 inputs"),
        ("actions:\n  joint_pos", "moves:\n  joint_pos", "not laid out as"),
        ("sim:", "sim: [", "not valid YAML"),
    ],
)
def test_what_the_yaml_shows_that_cannot_be_imported_is_named(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        tert_zoo.load(beside_params(tmp_path, make_actor(), old, new))


def test_no_code_from_the_yaml_is_run(tmp_path):
    trap = f"seed: !!python/object/apply:os.mkdir ['{tmp_path / 'sprung'}']\n"
    tert_zoo.load(beside_params(tmp_path, make_actor(), "decimation", f"{trap}decimation", agent=trap))
    assert not (tmp_path / "sprung").exists()


def test_a_checkpoint_that_walks_in_no_way_is_refused_until_its_origin_is_stated(tmp_path):
    path = save_checkpoint(make_actor(48), tmp_path)
    with pytest.raises(ValueError, match=r"origin is unclear.*walks as 0 of \['legged-gym'\].*ORIGIN:"):
        tert_zoo.load(path)
    assert tert_zoo.from_rsl_rl(path, "legged-gym").config == tert_zoo.from_legged_gym(path).config


@pytest.fixture(scope="module")
def walker(reference_weights):
    actor = make_actor(hidden=(512, 256, 128))
    actor.load_state_dict(load_file(reference_weights))
    return actor.requires_grad_(False)


def as_if_from_isaac_lab(walker, joints):
    actor = copy.deepcopy(walker)
    actor[0].weight.data = walker[0].weight @ as_isaac_lab_shows(torch.eye(235), joints).inverse().T
    actor[-1].weight.data, actor[-1].bias.data = walker[-1].weight[joints], walker[-1].bias[joints]
    return actor


@pytest.mark.parametrize(
    ("origin", "joints"), [("isaac-lab", PHYSX), ("isaac-lab-newton", NEWTON), ("legged-gym", None)]
)
def test_the_origin_of_a_bare_checkpoint_is_found_and_said(walker, tmp_path, caplog, origin, joints):
    path = save_checkpoint(walker if joints is None else as_if_from_isaac_lab(walker, joints), tmp_path)
    action, _ = tert_zoo.load(path).predict(OBSERVATION, deterministic=True)
    np.testing.assert_allclose(action, walker(torch.from_numpy(SEEN)), atol=1e-3)
    assert f"is read as {origin}: its joint speeds weigh" in caplog.text
    if joints is not None:
        with pytest.raises(ValueError, match="seems to come from Isaac Lab"):
            tert_zoo.from_legged_gym(path)


def test_isaac_labs_joints_with_legged_gyms_scales_are_not_guessed_at(walker, tmp_path):
    actor = as_if_from_isaac_lab(walker, PHYSX)
    actor[0].weight.data[:, 24:36] /= 0.05
    with pytest.raises(ValueError, match="origin is unclear"):
        tert_zoo.load(save_checkpoint(actor, tmp_path))


def test_45_inputs_load_in_the_stock_order_and_in_another_only_once_it_is_stated(tmp_path):
    actor = make_actor(45, [64]).requires_grad_(False)
    actor.load_state_dict(load_file(ROOT / "tests/walker-45.safetensors"))  # distilled from teacher-a1 on flat ground
    stock = tert_zoo.load(save_export(actor, tmp_path))
    expected = actor(torch.from_numpy(SEEN[:, 3:48]))
    np.testing.assert_allclose(stock.predict(SEEN[:, :48])[0], expected, atol=1e-4)

    actor[0].weight.data = actor[0].weight[:, [6, 7, 8, *range(6), *range(9, 45)]]
    path = save_export(actor, tmp_path)
    for source in (path, f"legged-gym:{path}"):
        with pytest.raises(ValueError, match="Projects order 45 inputs differently"):
            tert_zoo.load(source)
    inputs = ["command", "angular_velocity", "gravity", "joint_offsets", "joint_velocities", "last_action"]
    reordered = tert_zoo.from_rsl_rl(path, "legged-gym", inputs=inputs)
    np.testing.assert_allclose(reordered.predict(SEEN[:, :48])[0], expected, atol=1e-4)
