"""Modes and guards, as the robot's board sees them. The tests keep the clock."""

import os
import select

import numpy as np
import pytest

from tert_gym import robot
from tert_zoo.deploy import wire
from tert_zoo.deploy.controller import TUCKED_POSE, Mode
from tert_zoo.deploy.keyboard import Keyboard
from tert_zoo.steering import Steering
from tests.zoo.deploy.board import PATIENCE, WIRE_STANDING, Rig, is_damping


@pytest.fixture
def rig(closing):
    return closing(Rig())


def broken(*arguments):
    raise ZeroDivisionError("on purpose")


def set_state(**fields):
    def provoke(rig, patch):
        for name, value in fields.items():
            (rig.state if name in wire.STATE.names else rig.motors[4:5])[name] = value

    return provoke


def set_attribute(path, value):
    def provoke(rig, patch):
        *owners, name = path.split(".")
        for owner in owners:
            rig = getattr(rig, owner)
        patch.setattr(rig, name, value)

    return provoke


def overwork(rig, patch):
    rig.motors["tau"], rig.motors["dq"] = 10 * 256, -7


FAULTS = {
    "tilt: roll": set_state(quaternion=(np.cos(0.46), -np.sin(0.46), 0, 0)),
    "tilt: pitch": set_state(quaternion=(np.cos(0.66), 0, np.sin(0.66), 0)),
    "silent link": set_attribute("on_wire", lambda datagram: None),
    "frozen tick": set_attribute("ticking", False),
    "bad packets: 10 or more in a row, the last with a wrong": set_attribute("on_wire", lambda d: b"?" + d[1:]),
    "bad packets: 10 or more in a row, the last with 807": set_attribute("on_wire", lambda datagram: bytes(807)),
    "heat: FL_thigh is at 57": set_state(temperature=57),
    "heat: FL_thigh reports": set_state(mode=wire.OVERHEATED),
    "excess power: 840 W": overwork,
    "non-finite value: the robot": set_state(q=np.nan),
    "non-finite value: the robot sent": set_state(quaternion=0),
    "non-finite value: the policy": set_attribute(
        "policy.pilot._policy.predict", lambda *_: (np.full((1, 12), np.nan), {})
    ),
    "late policy": set_attribute("policy.answer", lambda: None),
    "exception: the policy raised ZeroDivisionError": set_attribute("policy.pilot.step", broken),
    "exception: ZeroDivisionError": set_attribute("link.receive", broken),
    "stalled link": lambda rig, patch: setattr(rig, "now", rig.now + 0.07),
    "the operator": lambda rig, patch: rig.hold("B"),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_each_guard_damps_within_a_tenth_of_a_second_and_until_the_operator_acts(rig, reason, monkeypatch):
    healthy = rig.start_policy().state.copy()
    FAULTS[reason](rig, monkeypatch)
    commands = rig.run(0.3)
    assert is_damping(commands[49:]) and np.isfinite(commands["q"]).all()
    assert rig.notices[-1].startswith(f"damping: {reason}") and rig.steps[-1].reason.startswith(reason)

    monkeypatch.undo()
    healthy["tick"] = rig.state["tick"]
    rig.state[...] = healthy
    assert is_damping(rig.run(0.5)) and is_damping(rig.press("Start"))
    assert (rig.press("A")["kp"][-1] > 0).all()


def test_it_does_not_stand_up_while_a_fault_lasts_nor_when_that_ends_with_the_button_held(rig):
    rig.motors["temperature"][0] = 70
    rig.run(0.02)
    rig.hold("A")
    assert is_damping(rig.run(0.1)) and rig.notices == [
        "staying in damping: heat: FR_hip is at 70 °C, and the limit is 57"
    ]
    rig.motors["temperature"][0] = 30
    assert is_damping(rig.run(0.1))


def test_brief_trouble_does_not_trip_it(rig, monkeypatch):
    healthy = rig.start_policy().motors.copy()
    for reason, seconds in (("silent link", 0.04), ("excess power: 840 W", 0.01), (list(FAULTS)[4], 0.016)):
        FAULTS[reason](rig, monkeypatch)
        rig.run(seconds)
        monkeypatch.undo()
        rig.motors[...] = healthy
        rig.run(0.05)
    assert rig.mode is Mode.RUNNING


def test_buttons_held_at_start_up_do_nothing(rig):
    rig.hold("A", "Start")
    assert is_damping(rig.run(0.5)) and rig.notices == []


def test_it_stands_up_slowly_from_the_measured_pose_and_lies_down_gently(rig):
    rig.motors["q"] = sprawled = np.tile([0.7, 3.9, -1.0], 4)
    assert is_damping(rig.run(0.1))
    rising = rig.press("A", 5.5)[1:]
    assert rising["q"][0] == pytest.approx(sprawled) and rising["q"][-1] == pytest.approx(WIRE_STANDING)
    assert np.abs(np.diff(rising["q"], axis=0)).max() < 1.51 * wire.PERIOD and (rising["kp"] == 80 * 32).all()

    rig.motors["q"], rig.state["remote"]["ly"] = WIRE_STANDING, 1
    running = rig.press("Start")
    assert (running["kp"][-1] == 55 * 32).all() and (running["kd"][-1] == 13).all() and rig.steps[-1].command[0] > 0
    stopping, lying = rig.press("X", 0.9), rig.run(2.4)
    assert (stopping["kp"] == 55 * 32).all() and not rig.steps[-130].command.any()
    ramp = lying["q"][lying["kp"][:, 0] == 80 * 32]
    assert ramp[0] == pytest.approx(WIRE_STANDING) and ramp[-1] == pytest.approx(TUCKED_POSE, abs=1e-3)
    assert np.abs(np.diff(ramp, axis=0)).max() < 1.51 * wire.PERIOD and is_damping(lying[-1])


def test_the_policy_steps_at_50_hz_and_its_targets_reach_the_named_joints_within_their_limits(rig, monkeypatch):
    action, calls = np.zeros((1, 12)), []
    action[0, [robot.JOINT_NAMES.index("FL_calf"), robot.JOINT_NAMES.index("RR_thigh")]] = 4, 2
    monkeypatch.setattr(rig.start_policy().policy.pilot._policy, "predict", lambda *_: (calls.append(0) or action, {}))
    logged = len(rig.steps)
    expected = WIRE_STANDING.copy()
    expected[[5, 7]] = robot.JOINT_HIGH[2], 1.5
    assert rig.run(1.0)["q"][-1] == pytest.approx(expected)
    assert len(calls) == len(rig.steps) - logged == 50


def test_a_dry_run_sends_zero_gains_whatever_happens(closing, monkeypatch):
    rig = closing(Rig(dry_run=True))
    commands = [rig.run(0.1), *(rig.press(button) for button in ("A", "Start", "X", "B"))]
    assert np.abs(rig.steps[-1].answer.targets - robot.DEFAULT_POSE).max() > 0.01
    for reason in ("tilt: roll", "exception: ZeroDivisionError"):
        FAULTS[reason](rig, monkeypatch)
        commands.append(rig.run(0.1))
    assert not any(np.concatenate(commands)[name].any() for name in ("kp", "kd", "tau"))


def test_the_keyboard_does_what_the_remote_does(closing):
    typist, terminal = os.openpty()
    os.write(typist, b"u")
    rig = closing(Rig(keyboard=closing(Keyboard(terminal))))

    def type_keys(keys, seconds=0.3):
        os.write(typist, keys)
        assert select.select([terminal], [], [], PATIENCE)[0]
        return rig.run(seconds)

    assert all(is_damping(type_keys(b"u", 0.04)) for _ in range(10))  # held since the start, and repeating
    rig.run(0.3)
    type_keys(b"Uww", 3.5)
    type_keys(b"r")
    assert rig.mode is Mode.RUNNING and not rig.steps[-1].command.any()
    type_keys(b"ww\x1b[A\x1b[Da\xff")
    assert rig.steps[-1].command.tolist() == [0.3, 0, 0.2] and "sideways speed is limited to 0" in rig.notices[-1]
    assert is_damping(type_keys(b" "))
    os.close(typist)


def test_sticks_span_the_policys_range_and_no_more():
    steering = Steering([[-0.6, 1.2], [0, 0], [-1, 1]], print)
    steering.press("w")
    assert steering.with_sticks(np.array([0.05, -0.09, 0])).tolist() == [0.1, 0, 0]
    assert steering.with_sticks(np.array([7, 1, -0.55])) == pytest.approx([1.2, 0, -0.5])
    assert steering.with_sticks(np.array([-1, 0, 0])) == pytest.approx([-0.6, 0, 0])
    assert not steering.with_sticks(np.zeros(3)).any()
