"""One direction of a bad cable."""

import heapq
from itertools import count

import numpy as np

from tert_zoo.deploy import wire
from tert_zoo.deploy.link import Address
from tert_zoo.sim_robot.settings import SimSettings

_HELD_BACK = 2.5 * wire.PERIOD


class Channel:
    """Delays, drops, reorders and corrupts datagrams."""

    def __init__(self, settings: SimSettings, rng: np.random.Generator) -> None:
        self._settings, self._rng, self._order = settings, rng, count()
        self._under_way: list[tuple[float, int, bytes, Address]] = []

    def put(self, datagram: bytes, peer: Address, now: float) -> None:
        settings, (lost, late, damaged) = self._settings, self._rng.random(3)
        if lost < settings.drop:
            return
        if damaged < settings.corrupt and datagram:
            changed = bytearray(datagram)
            changed[self._rng.integers(len(changed))] ^= 1 << int(self._rng.integers(8))
            datagram = bytes(changed)
        due = now + settings.delay + (_HELD_BACK if late < settings.reorder else 0)
        heapq.heappush(self._under_way, (due, next(self._order), datagram, peer))

    def take(self, now: float) -> list[tuple[bytes, Address]]:
        """Those that have arrived."""
        arrived = []
        while self._under_way and self._under_way[0][0] <= now + 1e-9:
            arrived.append(heapq.heappop(self._under_way)[2:])
        return arrived
