"""The robot as URDF text."""

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tert_gym import robot


def robot_urdf(capsule_tag: str = "capsule", trunk_centre: robot.Vector = robot.TRUNK.centre_of_mass) -> str:
    """Only PyBullet reads "capsule". Isaac Gym makes capsules of "cylinder"."""
    root = Element("robot", name="a1")
    for link in (replace(robot.TRUNK, centre_of_mass=trunk_centre), *robot.LINKS[1:]):
        _add_link(root, link, capsule_tag)
        if link.parent is not None:
            _add_joint(root, link, link.parent)
    indent(root)  # Bullet breaks a long line in two, wherever that falls
    return tostring(root, encoding="unicode")


def _text(*numbers: float) -> str:
    return " ".join(str(float(number)) for number in numbers)


def _add_link(root: Element, link: robot.Link, capsule_tag: str) -> None:
    element = SubElement(root, "link", name=link.name)
    inertial = SubElement(element, "inertial")
    SubElement(inertial, "origin", xyz=_text(*link.centre_of_mass))
    SubElement(inertial, "mass", value=_text(link.mass))
    names = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
    SubElement(inertial, "inertia", dict(zip(names, map(_text, link.inertia), strict=True)))
    if link.shape is None:
        return
    collision = SubElement(element, "collision")
    geometry = SubElement(collision, "geometry")
    match link.shape:
        case robot.Box(half_size):
            SubElement(geometry, "box", size=_text(*(2 * half for half in half_size)))
        case robot.Capsule(radius):
            SubElement(collision, "origin", xyz=_text(0, 0, -robot.SEGMENT_LENGTH / 2))
            SubElement(geometry, capsule_tag, radius=_text(radius), length=_text(robot.SEGMENT_LENGTH - 2 * radius))
        case robot.Sphere(radius):
            SubElement(geometry, "sphere", radius=_text(radius))


def _add_joint(root: Element, link: robot.Link, parent: str) -> None:
    joint = SubElement(root, "joint", name=link.name, type="fixed" if link.axis is None else "revolute")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=link.name)
    SubElement(joint, "origin", xyz=_text(*link.offset))
    if link.axis is None:
        joint.set("dont_collapse", "true")  # so that Isaac Gym reports each foot's own force
    else:
        index = robot.JOINT_NAMES.index(link.name)
        low, high = _text(robot.JOINT_LOW[index]), _text(robot.JOINT_HIGH[index])
        SubElement(joint, "axis", xyz=_text(*link.axis))
        SubElement(joint, "limit", lower=low, upper=high, effort=_text(robot.TORQUE_LIMIT), velocity="0")
