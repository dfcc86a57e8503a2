"""The simulated robot, and policies on it, in lockstep."""

import select

import numpy as np
import pytest

import tert_gym
import tert_zoo
from tert_gym import robot
from tert_zoo.benchmark.deployment import observation_gap, velocity_errors
from tert_zoo.deploy import wire
from tert_zoo.deploy.link import Link
from tert_zoo.deploy.pilot import Pilot
from tert_zoo.deploy.reading import Reading
from tert_zoo.interop.export import onnx_bytes
from tert_zoo.policies import PolicyConfig
from tert_zoo.sim_robot.lockstep import Lockstep
from tert_zoo.sim_robot.network import Channel
from tert_zoo.sim_robot.server import SimulatedA1
from tert_zoo.sim_robot.settings import SimSettings
from tests.zoo.deploy.board import PATIENCE, exported


def untrained(terms, size, **options):
    config = PolicyConfig(
        {"kind": "stacked", "frames": 1, "hidden": [8], "symmetric": False},
        {"proprio": size},
        {"observation": terms, **options},
    )
    return onnx_bytes(tert_zoo.Policy(config))


@pytest.mark.parametrize("name", ["tert-a1", "rolldrop-a1"])
def test_through_the_link_observations_equal_the_environments(name):
    assert 0 < observation_gap(exported(name)) < 1e-5


def test_only_a_policy_that_reads_the_velocity_gets_its_estimate():
    needs = [Pilot(exported(name)).facts.needs_velocity for name in ("ppo-a1", "tert-a1", "rolldrop-a1")]
    assert needs == [True, False, False]
    assert not Pilot(untrained(["linear_velocity", "gravity"], 6, measured_only=True)).facts.needs_velocity
    assert Pilot(exported("rolldrop-a1")).facts.gains == (15, 1)


def test_a_users_term_is_refused_unless_a_robot_measures_it(plugin):
    tert_gym.register_observation("effort", lambda view: view.state.torques, size=12, measured=True)
    tert_gym.register_observation("lift", lambda view: view.foot_heights, size=4, measured=True)
    assert Pilot(untrained(["effort"], 12)).facts.command_range[0].tolist() == [-0.4, 0.4]
    for term, cause in (("feet_down", "privileged: it reads feet_down"), ("lift", "ground's height")):
        with pytest.raises(ValueError, match=cause):
            Pilot(untrained([term], 4))


def test_tert_a1_stands_up_goes_down_stairs_and_lies_down_over_a_bad_link(backend, closing):
    flaws = {"delay": 0.01, "drop": 0.02, "reorder": 0.02, "corrupt": 0.02}
    rig = closing(Lockstep(Pilot(exported("tert-a1")), SimSettings(backend, "stair-down", 0.5, 100, **flaws)))
    verdict = rig.rehearse()
    assert verdict.passed and verdict.descent == pytest.approx(9 * 0.14, abs=0.1)
    assert rig.notices[-1] == "damping: it has lain down" and rig.link.bad > 50


def test_rolldrop_a1_walks_on_its_own_estimates(closing):
    verdict = closing(Lockstep(Pilot(exported("rolldrop-a1")), SimSettings(seed=100))).rehearse(seconds=3)
    assert verdict.passed and verdict.distance > 0.6


def test_a_rehearsal_fails_where_the_policy_cannot_walk(closing):
    verdict = closing(Lockstep(Pilot(exported("rolldrop-a1")), SimSettings("mujoco", "stair-down", 0.9))).rehearse()
    assert verdict.stood_up and not verdict.passed and "fell or stopped" in str(verdict)


def test_the_velocity_estimate_follows_the_truth():
    errors = velocity_errors(exported("tert-a1"), SimSettings(seed=100), seconds=4)
    assert len(errors) > 200 and np.sqrt(np.mean(errors**2, axis=0)).max() < 0.08


def test_it_starts_lying_down_answers_with_flaws_and_keeps_its_last_command(closing):
    simulated = closing(SimulatedA1(SimSettings()))
    link, readings = closing(Link(simulated.address)), []
    assert simulated.body.state.position[0, 2] < 0.1
    for _ in range(300):
        link.send(wire.motor_command(robot.DEFAULT_POSE, 0, 3))
        while not select.select([link.socket], [], [], 0)[0]:
            assert simulated.time < PATIENCE
            simulated.tick()
        readings += link.receive(0.0)
    every = Reading.of(np.array([reading.state for reading in readings]), 0)
    assert every.acceleration_b.mean(axis=0) == pytest.approx([0, 0, 9.81], abs=0.7)
    assert every.angular_velocity_b.std(axis=0) == pytest.approx(0.05, rel=0.3)
    assert 0.01 < np.abs(every.joint_angles[-1] - simulated.body.state.joint_angles[0]).max() < 0.025

    link.send(wire.motor_command(np.tile([0, 0.9, -1.8], 4), 40, 3))
    for _ in range(1000):
        simulated.tick()
    assert simulated.body.state.position[0, 2] > 0.2


def test_the_network_delays_drops_reorders_and_corrupts():
    def through(**flaws):
        channel, arrived = Channel(SimSettings(**flaws), np.random.default_rng(0)), []
        for tick in range(1010):
            if tick < 1000:
                channel.put(tick.to_bytes(2) * 2, ("127.0.0.1", 1), tick * wire.PERIOD)
            arrived += [(tick, datagram) for datagram, _ in channel.take(tick * wire.PERIOD)]
        return np.array([(tick, int.from_bytes(each[:2]), int.from_bytes(each[2:])) for tick, each in arrived]).T

    arrival, sent, _ = through(delay=0.01)
    assert (arrival - sent == 5).all() and len(sent) == 1000
    assert len(through(drop=0.1)[0]) == pytest.approx(900, abs=30)
    assert (np.diff(through(reorder=0.1)[1]) < 0).sum() == pytest.approx(100, abs=30)
    assert np.not_equal(*through(corrupt=0.1)[1:]).sum() == pytest.approx(100, abs=30)
