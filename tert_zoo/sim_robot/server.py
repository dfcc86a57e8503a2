"""The simulated robot on a loopback port."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from tert_gym.checks import check_integer
from tert_zoo.deploy import wire
from tert_zoo.deploy.link import Address, waiting_datagrams
from tert_zoo.sim_robot.body import Body
from tert_zoo.sim_robot.network import Channel
from tert_zoo.sim_robot.sensors import Sensors
from tert_zoo.sim_robot.settings import SimSettings

_MOST_LAG = 0.05  # s that it catches up on. Time beyond that is lost


def loopback_socket(port: int) -> socket.socket:
    """It does not block. Port 0 takes any that is free."""
    check_integer("port", port, 0, 2**16 - 1)
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        listener.bind(("127.0.0.1", port))
    except OSError as error:
        listener.close()
        raise OSError(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None
    listener.setblocking(False)
    return listener


class SimulatedA1:
    """It answers each good command with one state."""

    def __init__(self, settings: SimSettings, port: int = 0) -> None:
        body_rng, sensor_rng, *network_rngs = np.random.default_rng(settings.seed).spawn(4)
        self.body, self.sensors = Body(settings, body_rng), Sensors(sensor_rng, settings.flawed)
        self._inbound, self._outbound = (Channel(settings, rng) for rng in network_rngs)
        self._socket = loopback_socket(port)
        self.address: Address = self._socket.getsockname()
        self.commands = self._ticks = 0  # good ones so far
        self.lost_seconds = 0.0  # by which it has fallen behind real time
        self._packet()  # compiles what it needs

    @property
    def time(self) -> float:
        return self._ticks * wire.PERIOD

    def tick(self) -> None:
        """2 ms."""
        for datagram, peer in waiting_datagrams(self._socket):
            self._inbound.put(datagram, peer, self.time)
        askers = []
        for datagram, peer in self._inbound.take(self.time):
            with suppress(wire.BadPacket):
                if (command := wire.decode(datagram, wire.COMMAND))["header"]["level"] == wire.LOW_LEVEL:
                    self.body.obey(command)
                    askers.append(peer)
        self.body.advance(wire.PERIOD)
        self._ticks, self.commands = self._ticks + 1, self.commands + len(askers)
        answer = wire.encode(self._packet()) if askers else b""
        for peer in askers:
            self._outbound.put(answer, peer, self.time)
        for datagram, peer in self._outbound.take(self.time):
            with suppress(OSError):
                self._socket.sendto(datagram, peer)

    def run(self, goes_on: Callable[[], bool]) -> None:
        """In real time. `goes_on` is asked before each tick."""
        due = time.monotonic()
        while goes_on():
            self.tick()
            due, now = due + wire.PERIOD, time.monotonic()
            if (lost := now - due - _MOST_LAG) > 0:
                due, self.lost_seconds = due + lost, self.lost_seconds + lost
            time.sleep(max(due - now, 0))

    def close(self) -> None:
        self._socket.close()
        self.body.close()

    def _packet(self) -> np.ndarray:
        body = self.body
        encoders = body.state.joint_angles[0] + body.joint_offsets
        return self.sensors.packet(self.time, body.state, encoders, body.torques, body.acceleration_w)
