"""The socket to the robot, and the record of how well it works."""

import ipaddress
import math
import socket
from collections.abc import Iterator
from contextlib import suppress

from tert_zoo.deploy import wire
from tert_zoo.deploy.reading import Reading

Address = tuple[str, int]

_MOST_AT_ONCE = 50  # datagrams, so that a flood cannot hold up the next command
_TICKS = 2**32
_RESTART_AFTER = 1.0  # s without a newer tick, after which an older one is taken for that of a restarted robot


def parse_address(text: str) -> Address:
    """HOST or HOST:PORT, as an IPv4 address and a port."""
    host, colon, port = text.strip().partition(":")
    if not host or (colon and not (port.isdecimal() and len(port) < 6 and 0 < int(port) < 2**16)):
        raise ValueError(f"cannot read the address {text!r}; write HOST or HOST:PORT, with a port from 1 to 65535")
    try:
        return socket.gethostbyname(host), int(port) if colon else wire.PORT
    except (OSError, UnicodeError):
        raise ValueError(f"cannot find the host {host!r}; give the robot's IPv4 address") from None


def waiting_datagrams(link: socket.socket) -> Iterator[tuple[bytes, Address]]:
    """From a socket that does not block. An error from the network is only silence."""
    with suppress(OSError):
        for _ in range(_MOST_AT_ONCE):
            yield link.recvfrom(2048)


class Link:
    """It hears the robot's address alone. Times are seconds on the caller's clock."""

    def __init__(self, address: Address, local_port: int | None = None) -> None:
        """On a network, the local port is by default the vendor's. On loopback it is any that is free."""
        is_local = ipaddress.ip_address(address[0]).is_loopback
        port = local_port if local_port is not None else 0 if is_local else wire.CLIENT_PORT
        self.address, self.socket = address, socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self.socket.bind(("127.0.0.1" if is_local else "", port))
            self.socket.connect(address)
        except OSError as error:
            self.socket.close()
            raise OSError(
                f"cannot reach {address[0]} from local port {port}: {error.strerror}. Check the cable, and stop any "
                "other program that drives the robot, or choose another --local-port"
            ) from None
        self.socket.setblocking(False)
        self.heard_at = self.ticked_at = -math.inf  # of the last good packet, and the last one with a newer tick
        self.received = self.bad = self.bad_in_a_row = 0
        self.last_flaw = ""
        self._tick = 0

    def receive(self, now: float) -> list[Reading]:
        """The states that have come, less those that are damaged, repeated or overtaken."""
        readings = []
        for datagram, sender in waiting_datagrams(self.socket):
            if sender != self.address:  # it came before the socket was connected
                continue
            try:
                state = wire.decode(datagram, wire.STATE)
            except wire.BadPacket as flaw:
                self.bad, self.bad_in_a_row, self.last_flaw = self.bad + 1, self.bad_in_a_row + 1, str(flaw)
                continue
            self.heard_at, self.bad_in_a_row = now, 0
            if self._is_new(tick := int(state["tick"]), now):
                self._tick, self.ticked_at, self.received = tick, now, self.received + 1
                readings.append(Reading.of(state, now))
        return readings

    def send(self, datagram: bytes) -> None:
        with suppress(OSError):  # as when the cable is out, which the guards see as silence
            self.socket.send(datagram)

    def close(self) -> None:
        self.socket.close()

    def _is_new(self, tick: int, now: float) -> bool:
        """Sources disagree on the tick's unit, so it serves for order alone."""
        ahead = (tick - self._tick) % _TICKS
        return not self.received or (ahead > 0 and (ahead < _TICKS / 2 or now - self.ticked_at > _RESTART_AFTER))
