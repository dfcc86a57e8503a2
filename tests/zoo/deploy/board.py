"""A robot's board without a robot: the test writes its states, reads its commands, and keeps the time."""

import select
from functools import cache

import numpy as np

import tert_zoo
from tert_zoo.deploy import wire
from tert_zoo.deploy.controller import DAMPING_KD, Mode
from tert_zoo.deploy.link import Link
from tert_zoo.deploy.pilot import Pilot
from tert_zoo.deploy.runtime import Runtime
from tert_zoo.interop.export import onnx_bytes
from tert_zoo.sim_robot.lockstep import InlinePolicy
from tert_zoo.sim_robot.server import loopback_socket

PATIENCE = 120  # s; only a test that has failed waits this long
WIRE_STANDING = np.array([-0.1, 0.8, -1.5, 0.1, 0.8, -1.5, -0.1, 1.0, -1.5, 0.1, 1.0, -1.5])


@cache
def exported(name):
    return onnx_bytes(tert_zoo.load(name))


def is_damping(motors):
    return (motors["kp"] == 0).all() and (motors["kd"] == 16 * DAMPING_KD).all() and not motors["tau"].any()


class Board:
    def __init__(self):
        self.socket, self.state = loopback_socket(0), wire.blank(wire.STATE)
        self.socket.settimeout(PATIENCE)
        self.address, self.peer = self.socket.getsockname(), None
        self.state["quaternion"][0], self.state["accelerometer"][2] = 1, 9.81
        self.motors = self.state["motors"][:12]
        self.motors["mode"], self.motors["q"], self.motors["temperature"] = wire.SERVO, WIRE_STANDING, 30
        self.ticking, self.on_wire = True, lambda datagram: datagram

    def hold(self, *buttons):
        self.state["remote"]["buttons"] = sum(1 << wire.BUTTONS.index(button) for button in buttons)

    def command(self):
        """The twelve motors of the next packet."""
        datagram, self.peer = self.socket.recvfrom(2048)
        return wire.decode(datagram, wire.COMMAND)["motors"][:12]

    def answer(self):
        """Whether it sent anything."""
        self.state["tick"] = (int(self.state["tick"]) + 2 * self.ticking) % 2**32
        datagram = self.on_wire(wire.encode(self.state))
        return datagram is not None and self.socket.sendto(datagram, self.peer) >= 0

    def close(self):
        self.socket.close()


class Rig(Board):
    """With a runtime at the other end, which takes one turn for each 2 ms."""

    def __init__(self, policy="ppo-a1", **options):
        super().__init__()
        self.now, self.notices, self.steps = 0.0, [], []
        self.link, self.policy = Link(self.address), InlinePolicy(Pilot(exported(policy)))
        self.runtime = Runtime(
            self.link, self.policy, lambda: self.now, self.notices.append, self.steps.append, **options
        )

    @property
    def mode(self):
        return self.runtime.controller.mode

    def run(self, seconds):
        """(turns, 12) motor commands."""
        commands = []
        for _ in range(round(seconds / wire.PERIOD)):
            self.runtime.turn()
            commands.append(self.command())
            if self.answer():
                assert select.select([self.link.socket], [], [], PATIENCE)[0]
            self.now += wire.PERIOD
        return np.array(commands)

    def press(self, button, seconds=0.1):
        self.hold(button)
        first = self.run(0.02)
        self.hold()
        return np.concatenate([first, self.run(seconds - 0.02)])

    def start_policy(self):
        self.run(0.02)
        self.press("A", 3.5)
        assert not is_damping(self.press("Start")[-1]) and self.mode is Mode.RUNNING
        return self

    def close(self):
        super().close()
        self.link.close()
