import json
import os
import select
from pathlib import Path

import numpy as np
import pytest

from tert_gym import robot
from tert_zoo.deploy import wire
from tert_zoo.deploy.guards import Guards, Limits
from tert_zoo.deploy.link import Link, parse_address
from tert_zoo.deploy.reading import Reading
from tests.zoo.deploy.board import PATIENCE, Board


@pytest.fixture(scope="module")
def vectors():
    if not (path := os.environ.get("TERT_A1_VECTORS")):
        pytest.skip("TERT_A1_VECTORS does not name the packets recorded from Unitree's library")
    recorded = json.loads(Path(path).read_bytes())
    assert len(recorded["commands"]) == len(recorded["states"]) == 6
    return recorded


@pytest.fixture
def linked(closing):
    board = closing(Board())
    link = closing(Link(board.address))
    board.peer = link.socket.getsockname()

    def deliver(datagram, now=0.0):
        board.socket.sendto(datagram, board.peer)
        assert select.select([link.socket], [], [], PATIENCE)[0]
        return link.receive(now)

    return board, link, deliver


def test_every_recorded_command_is_encoded_byte_for_byte(vectors):
    for recorded in vectors["commands"]:
        packet = wire.blank(wire.COMMAND)
        packet["header"], packet["leds"] = tuple(recorded["header"]), list(bytes.fromhex(recorded["led"]))
        for name, values in zip(("mode", "q", "dq", "tau", "kp", "kd"), np.transpose(recorded["motors"]), strict=True):
            packet["motors"][name] = wire.to_fixed(name, values) if name in wire.PER_UNIT else values
        assert wire.encode(packet).hex() == recorded["wire_hex"], recorded["name"]


def test_our_own_commands_are_the_recorded_ones(vectors):
    recorded = {each["name"]: each["wire_hex"] for each in vectors["commands"]}
    assert wire.motor_command(robot.DEFAULT_POSE, 55, 0.75).hex() == recorded["stand_kp55_kd0.8"]


def test_every_recorded_state_is_decoded_or_rejected_as_the_vendor_does(vectors):
    for recorded in vectors["states"]:
        datagram, expected = bytes.fromhex(recorded["wire_hex"]), recorded["decoded"]
        if recorded["recv_return"]:
            with pytest.raises(wire.BadPacket):
                wire.decode(datagram, wire.STATE)
            continue
        state = wire.decode(datagram, wire.STATE)
        assert wire.encode(state) == datagram
        for name in ("header", "quaternion", "gyroscope", "accelerometer", "rpy", "imu_temperature", "tick"):
            assert np.array(state[name].tolist()).tolist() == expected[name]
        columns = [state["motors"][name] / wire.PER_UNIT.get(name, 1) for name in state["motors"].dtype.names[:-1]]
        assert np.transpose(columns).tolist() == expected["motors"]
        assert state["foot_force"].tolist() == expected["footForce"]
        assert state["remote"].tobytes().hex() == expected["wirelessRemote"]


def test_a_reading_names_the_buttons_sticks_and_joints(vectors):
    standing, distinct = (wire.decode(bytes.fromhex(each["wire_hex"]), wire.STATE) for each in vectors["states"][:2])
    assert Reading.of(standing, 0).joint_angles == pytest.approx(robot.DEFAULT_POSE)
    reading = Reading.of(distinct, 0)
    assert (reading.buttons, reading.sticks.tolist()) == ({"L2", "B"}, [0.75, -0.25, 0.5])
    assert reading.temperatures.tolist() == [23, 24, 25, 20, 21, 22, 29, 30, 31, 26, 27, 28]


def test_targets_are_clamped_and_gains_rounded_to_the_nearest_step():
    motors = wire.decode(wire.motor_command(np.tile([9, -9, 9], 4), 55.02, 0.8), wire.COMMAND)["motors"]
    assert motors["q"][:3] == pytest.approx([robot.JOINT_HIGH[0], robot.JOINT_LOW[1], robot.JOINT_HIGH[2]])
    assert (motors["kp"][0] / 32, motors["kd"][0] / 16) == (55.03125, 0.8125)
    assert not motors[12:].tobytes().strip(b"\0")
    with pytest.raises(FloatingPointError):
        wire.motor_command(np.full(12, np.nan), 55, 0.8)


@pytest.mark.filterwarnings("error")
def test_the_link_survives_fuzzing(linked):
    (board, link, deliver), rng, guards = linked, np.random.default_rng(0), Guards(Limits())
    for _ in range(500):
        flipped = bytearray(wire.encode(board.state))
        flipped[rng.integers(764)] ^= 1 << int(rng.integers(8))
        assert deliver(bytes(flipped)) == deliver(rng.bytes(rng.choice([0, 771, rng.integers(3000)]))) == []
    assert (link.bad, link.received) == (1000, 0)
    for tick in range(1, 501):  # any bytes at all, under a good checksum
        state = np.frombuffer(rng.bytes(771), wire.STATE).reshape(()).copy()
        state["tick"] = tick
        (reading,) = deliver(wire.encode(state))
        assert guards.check_reading(reading)


def test_any_other_sender_is_ignored(linked, closing):
    (board, link, deliver), stranger = linked, closing(Board())
    stranger.state["tick"] = 5
    for datagram in (wire.encode(stranger.state), b"noise"):
        stranger.socket.sendto(datagram, board.peer)
    assert [int(reading.state["tick"]) for reading in deliver(wire.encode(board.state))] == [0]
    assert (link.receive(0.0), link.bad) == ([], 0)


def test_old_states_are_dropped_but_the_tick_may_wrap_or_restart(linked):
    board, _, deliver = linked

    def is_taken(tick, now):
        board.state["tick"] = tick
        return bool(deliver(wire.encode(board.state), now))

    ticks = [(2**32 - 4, 0), (2**32 - 4, 0), (2**32 - 6, 0), (9000, 0), (2**32 - 2, 0), (3, 0.5), (9000, 2), (3, 2)]
    assert [is_taken(*each) for each in ticks] == [True, False, False, True, False, False, False, True]


def test_addresses():
    assert [parse_address(text) for text in ("127.0.0.1", " 127.0.0.1:9 ")] == [("127.0.0.1", 8007), ("127.0.0.1", 9)]
    for text in ("", ":8007", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:70000", "127.0.0.1:x", "::1"):
        with pytest.raises(ValueError, match="write HOST or HOST:PORT"):
            parse_address(text)
