"""The datagrams of the A1's low-level link, byte for byte. They are not the structures of Unitree's `comm.h`."""

import zlib
from typing import Any

import numpy as np

from tert_gym import robot

PORT, CLIENT_PORT = 8007, 8080
PERIOD = 0.002  # s between packets
LOW_LEVEL, SERVO, OVERHEATED = 0xFF, 0x0A, 0x08
PER_UNIT = {"tau": 256, "kp": 32, "kd": 16}  # steps of the fixed-point fields

WIRE_LEGS = ("FR", "FL", "RR", "RL")
WIRE_JOINTS = tuple(f"{leg}_{part}" for leg in WIRE_LEGS for part in ("hip", "thigh", "calf"))
# Where each of our joints and feet is on the wire. Signs and zeros are the same.
JOINT_SLOTS = np.array([WIRE_JOINTS.index(name) for name in robot.JOINT_NAMES])
FOOT_SLOTS = np.array([WIRE_LEGS.index(leg) for leg in robot.LEGS])
# By bit.
BUTTONS = ("R1", "L1", "Start", "Select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "Up", "Right", "Down", "Left")


def _structure(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()))


_HEADER = _structure(level="u1", version="<u2", robot="<u2", serial="<u4", bandwidth="u1")
_REMOTE = _structure(head="2u1", buttons="<u2", lx="<f4", rx="<f4", ry="<f4", l2="<f4", ly="<f4", unused="16u1")
_MOTOR_COMMAND = _structure(mode="u1", q="<f4", dq="<f4", tau="<i2", kp="<i2", kd="<i2", reserved="12u1")
_MOTOR_STATE = _structure(
    mode="u1",
    q="<f4",
    dq="<f4",
    ddq="<i2",
    tau="<i2",
    q_raw="<f4",
    dq_raw="<f4",
    ddq_raw="<i2",
    temperature="i1",
    reserved="8u1",
)
COMMAND = _structure(
    header=_HEADER, motors=(_MOTOR_COMMAND, 20), leds="12u1", remote=_REMOTE, reserved="<u4", crc="<u4"
)
STATE = _structure(
    header=_HEADER,
    quaternion="(4,)<f4",
    gyroscope="(3,)<f4",
    accelerometer="(3,)<f4",
    rpy="(3,)<f4",
    imu_temperature="i1",
    motors=(_MOTOR_STATE, 20),
    foot_force="(4,)<i2",
    foot_force_estimate="(4,)<i2",
    tick="<u4",
    remote=_REMOTE,
    reserved="<u4",
    crc="<u4",
)
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class BadPacket(ValueError):
    pass


def blank(layout: np.dtype) -> np.ndarray:
    """A low-level `COMMAND` or `STATE` to fill in, as an array of no dimensions."""
    packet = np.zeros((), layout)
    packet["header"]["level"] = LOW_LEVEL
    return packet


def encode(packet: np.ndarray) -> bytes:
    body = packet.tobytes()[:-4]
    return body + _checksum(body)


def decode(datagram: bytes, layout: np.dtype) -> np.ndarray:
    if len(datagram) != layout.itemsize:
        raise BadPacket(f"{len(datagram)} bytes, where an A1 in low-level mode has {layout.itemsize}")
    if datagram[-4:] != _checksum(datagram[:-4]):
        raise BadPacket("a wrong checksum")
    return np.frombuffer(datagram, layout).reshape(())


def to_fixed(field: str, values: Any) -> np.ndarray:
    """As the vendor's library does it: towards zero, and wrapping round past 16 bits."""
    return (np.asarray(values, np.float32) * PER_UNIT[field]).astype(np.int32).astype(np.int16)


def nearest_gain(field: str, gain: float) -> float:
    """The closest that the wire carries. Left to `to_fixed`, a kd of 0.8 would arrive as 0.75."""
    return round(gain * PER_UNIT[field]) / PER_UNIT[field]


def motor_command(targets: Any, kp: float, kd: float) -> bytes:
    """PD control towards (12,) rad in our joint order. Targets are clamped to the joints' limits."""
    if not np.isfinite(targets).all():
        raise FloatingPointError("a joint target is not finite")
    motors = (packet := blank(COMMAND))["motors"][:12]
    motors["mode"] = SERVO
    motors["q"][JOINT_SLOTS] = np.clip(targets, robot.JOINT_LOW, robot.JOINT_HIGH)
    motors["kp"], motors["kd"] = to_fixed("kp", nearest_gain("kp", kp)), to_fixed("kd", nearest_gain("kd", kd))
    return encode(packet)


def _checksum(body: bytes) -> bytes:
    """CRC-32/MPEG-2 of the whole little-endian words. zlib's CRC is that one in a mirror, and inverted."""
    words = np.frombuffer(body, "<u4", len(body) // 4).byteswap().tobytes()
    mirrored = zlib.crc32(words.translate(_REVERSED_BITS)) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4, "big").translate(_REVERSED_BITS)
