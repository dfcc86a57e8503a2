"""What sends the robot to damping. docs/deploy.md gives each threshold's source."""

from dataclasses import dataclass

from tert_gym.checks import check_number
from tert_gym.robot import JOINT_NAMES
from tert_zoo.deploy.link import Link
from tert_zoo.deploy.reading import Reading

WARM = 50  # °C, from which the status line warns
_POWER_PACKETS = 6
_MOST = {"roll": 3.2, "pitch": 1.6, "silence": 60, "bad_packets": 1000, "heat": 127, "power": 10_000, "lateness": 60}


@dataclass(frozen=True)
class Limits:
    roll: float = 0.9  # rad
    pitch: float = 1.3  # rad
    silence: float = 0.06  # s without a state that has a newer tick
    bad_packets: int = 10  # in a row
    heat: float = 57.0  # °C of any motor
    power: float = 800.0  # W, Σ|τ·q̇|
    lateness: float = 0.06  # s that the policy may take over one step

    def __post_init__(self) -> None:
        for name, most in _MOST.items():
            check_number(name, getattr(self, name), 0.001, most)


class Guards:
    """Each check gives what is wrong, or None."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self._excess = limits, 0

    def check_link(self, link: Link, now: float) -> str | None:
        limits = self.limits
        if link.bad_in_a_row >= limits.bad_packets:
            return f"bad packets: {limits.bad_packets} or more in a row, the last with {link.last_flaw}"
        if now - link.ticked_at <= limits.silence:
            return None
        if link.heard_at - link.ticked_at > limits.silence / 2 and now - link.heard_at <= limits.silence:
            return "frozen tick: the robot answers, but its clock has stopped"
        return f"silent link: no state for over {1000 * limits.silence:g} ms"

    def check_reading(self, reading: Reading) -> str | None:
        """Call it once for each."""
        limits = self.limits
        if not reading.is_sound():
            return "non-finite value: the robot sent NaN, infinity, or a quaternion that is no orientation"
        # As the vendor's PowerProtect counts, so that one hard footfall does not trip it.
        self._excess = (
            min(self._excess + 1, _POWER_PACKETS) if reading.power > limits.power else max(self._excess - 1, 0)
        )
        if self._excess == _POWER_PACKETS:
            return f"excess power: {reading.power:.0f} W, and the limit is {limits.power:g}"
        for name, angle, limit in zip(("roll", "pitch"), reading.tilt, (limits.roll, limits.pitch), strict=True):
            if abs(angle) > limit:
                return f"tilt: {name} is {angle:.2f} rad, and the limit is {limit:g}"
        if (heat := reading.temperatures[hottest := reading.temperatures.argmax()]) >= limits.heat:
            return f"heat: {JOINT_NAMES[hottest]} is at {heat} °C, and the limit is {limits.heat:g}"
        if reading.overheated.any():
            return f"heat: {JOINT_NAMES[reading.overheated.argmax()]} reports that it has overheated"
        return None

    def check_policy(self, asked_at: float | None, now: float) -> str | None:
        if asked_at is not None and now - asked_at > self.limits.lateness:
            return f"late policy: no action for over {1000 * self.limits.lateness:g} ms"
        return None
