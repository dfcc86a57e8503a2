"""Where the robot's balls and rods meet a tile's boxes and surface, or may within this physics step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tert_gym.backends.numba.algebra import IDENTITY, clip, largest, norm
from tert_gym.backends.numba.data import DEEPEST_IMPACT, MAX_CONTACTS, Box, Chain, Robot
from tert_gym.backends.numba.lanes import Mask, Number, Vector, any_lane, cross, gather, join, lanes, row, where
from tert_gym.backends.numba.model import CALF, FOOT, ChainModel, Shape
from tert_gym.compiling import inlined, routine
from tert_gym.terrain.tile import HALF_TILE, NODES

_ALIKE = 0.9  # the cosine above which two normals of one shape are one contact
_SEAM_DEPTH = 0.02  # m under a box's top, down to which its sides may be seams in a floor
_UP = (0.0, 0.0, 1.0)
_AROUND = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0))


@routine
def pick_boxes(boxes: Sequence[Box], count: Number, low: Vector, high: Vector, picked: Sequence[Box]) -> Number:
    """Copies the boxes that overlap these bounds to the front of `picked`, and gives their number."""
    found, index = lanes(0.0), 0
    while any_lane(count > index):
        box = boxes[index]
        overlaps = (count > index) & (largest(np.maximum(box.low - high, low - box.high)) < 0)
        slot = 0
        while any_lane(overlaps & (found >= slot)):
            is_here = overlaps & (found == slot)
            picked[slot].low = where(is_here, box.low, picked[slot].low)
            picked[slot].high = where(is_here, box.high, picked[slot].high)
            slot += 1
        found += where(overlaps, 1.0, 0.0)
        index += 1
    return found


@routine
def meet_boxes(
    robot: Robot, chain: Chain, model: ChainModel, boxes: Sequence[Box], count: Number, picked: Sequence[Box]
) -> None:
    low, high = lanes((np.inf, np.inf, np.inf)), lanes((-np.inf, -np.inf, -np.inf))
    for index in range(model.ball_count):
        ball = model.balls[index]
        centre = _in_world(robot, chain, ball, ball.start)
        low, high = np.minimum(low, centre - ball.radius), np.maximum(high, centre + ball.radius)
    count, slot = pick_boxes(boxes, count, low - _margin(chain), high + _margin(chain), picked), 0
    while any_lane(count > slot):
        for index in range(model.ball_count):
            ball = model.balls[index]
            centre = _in_world(robot, chain, ball, ball.start)
            normal, distance = _point_and_box(centre, picked[slot])
            _add(robot, chain, ball, index, count > slot, centre, normal, distance)
        for index in range(model.rod_count):
            rod = model.rods[index]
            start, end = _in_world(robot, chain, rod, rod.start), _in_world(robot, chain, rod, rod.end)
            point, normal, distance = _line_and_edges(start, end, picked[slot])
            _add(robot, chain, rod, -1 - index, (count > slot) & _is_solid(robot, rod), point, normal, distance)
        slot += 1


@routine
def meet_surface(robot: Robot, chain: Chain, model: ChainModel, surfaces: np.ndarray, first: int) -> None:
    """A ball, or a rod's middle, meets the triangle under it. A user's surface may have walls, so feet look around."""
    has_surface, is_users = robot.nodes > 0, robot.nodes > NODES
    for index in range(-model.rod_count, model.ball_count):
        shape = model.balls[index] if index >= 0 else model.rods[-1 - index]
        centre = _in_world(robot, chain, shape, 0.5 * (shape.start + shape.end))
        normal, distance = _point_and_plane(centre, centre[:2], robot.nodes, surfaces, first)
        beyond = abs(centre[:2]) - HALF_TILE
        side = np.maximum(beyond[0], beyond[1])
        by_side = (distance < 0) & (side > distance)  # where the surface ends above the rim
        outwards = join(where(beyond == side, where(centre[:2] > 0, 1.0, -1.0), 0.0), 0.0)
        touches = has_surface & ((side < 0) | by_side)
        _add(
            robot,
            chain,
            shape,
            index,
            touches,
            centre,
            where(by_side, outwards, normal),
            where(by_side, side, distance),
        )
        for direction in range(len(_AROUND) if shape.body == FOOT and any_lane(is_users) else 0):
            beside = centre[:2] + (shape.radius + chain.reach) * row(lanes(_AROUND), direction)
            normal, distance = _point_and_plane(centre, beside, robot.nodes, surfaces, first)
            nearest = centre - distance * normal
            lies_on_it = abs(_point_and_plane(nearest, nearest[:2], robot.nodes, surfaces, first)[1]) < 1e-4
            _add(
                robot,
                chain,
                shape,
                index,
                is_users & (side < 0) & (distance > 0) & lies_on_it,
                centre,
                normal,
                distance,
            )


@inlined
def _margin(chain: Chain) -> Number:
    """The widest gap that counts as a contact."""
    return np.maximum(chain.reach - DEEPEST_IMPACT, 0.0)


@inlined
def _in_world(robot: Robot, chain: Chain, shape: Shape, point: Vector) -> Vector:
    link = chain.links[shape.link]
    return robot.position + link.origin + link.rotation @ point


@inlined
def _is_solid(robot: Robot, rod: Shape) -> Mask:
    """A calf sinks into soft ground with its foot."""
    return robot.spring[0] <= (0.0 if rod.body == CALF else np.inf)


@inlined
def _point_and_box(point: Vector, box: Box) -> tuple[Vector, Number]:
    """The normal and the distance. From inside, they are the nearest face's."""
    away = point - clip(point, box.low, box.high)
    distance = norm(away)
    normal, is_inside = away * (1 / distance), distance < 1e-6
    if any_lane(is_inside):
        below, above = box.low - point, point - box.high
        faces = join(np.maximum(below, above)[:2], above[2] + _SEAM_DEPTH)
        is_nearest = faces == largest(faces)
        along = where(is_nearest[2], _UP, where(is_nearest[0], IDENTITY[0], IDENTITY[1]))
        normal = where(is_inside, along * join(where(below > above, -1.0, 1.0)[:2], 1.0), normal)
        distance = where(is_inside, along @ join(faces[:2], above[2]), distance)
    return normal, distance


@inlined
def _line_and_edges(start: Vector, end: Vector, box: Box) -> tuple[Vector, Vector, Number]:
    """The point, normal and distance by separating axes. The distance is infinite if an end is nearer than an edge."""
    line = end - start
    best, normal, share = lanes(-np.inf), lanes(_UP), lanes(0.0)
    for axis in range(3):
        edge = row(lanes(IDENTITY), axis)
        across = cross(line, edge)
        inverse_length = 1 / norm(across)
        across *= where(across @ (2 * start - box.low - box.high) < 0, -inverse_length, inverse_length)
        to_corner = where(across > 0, box.high, box.low) - start
        distance = -(across @ to_corner)
        is_better = (distance > best) & (inverse_length < 1e4)
        along = (to_corner @ line - (to_corner @ edge) * (line @ edge)) * inverse_length * inverse_length
        best, normal = where(is_better, distance, best), where(is_better, across, normal)
        share = where(is_better, along, share)
    by_faces = largest(np.maximum(box.low - np.maximum(start, end), np.minimum(start, end) - box.high))
    is_edge = (best > by_faces - 1e-4) & (share > 0) & (share < 1)
    return start + share * line, normal, where(is_edge, best, np.inf)


@routine
def _point_and_plane(point: Vector, at: Any, nodes: Number, surfaces: np.ndarray, first: int) -> tuple[Vector, Number]:
    """The normal of the triangle at (x, y), and a point's distance above its plane."""
    squares = np.maximum(nodes - 1, 1.0)
    per_metre = squares * (0.5 / HALF_TILE)
    place = clip((at + HALF_TILE) * per_metre, 0.0, squares - 1e-4)
    corner = np.floor(place)
    along_x = place[0] - corner[0] > place[1] - corner[1]
    steps = lanes((0.0, where(along_x, nodes, 1.0), nodes + 1))
    heights = gather(surfaces, first, corner[0] * nodes + corner[1] + steps)
    early, late = heights[1] - heights[0], heights[2] - heights[1]
    slopes = where(along_x, (early, late), (late, early))
    ground = heights[0] + slopes @ ((point[:2] + HALF_TILE) * per_metre - corner)
    upwards = join(-per_metre * slopes, 1.0)
    normal = upwards * (1 / norm(upwards))
    return normal, (point[2] - ground) * normal[2]


@inlined
def _add(
    robot: Robot, chain: Chain, shape: Shape, name: int, counts: Mask, centre: Vector, normal: Vector, distance: Number
) -> None:
    """Of two contacts that are alike, the deeper stays."""
    gap = distance - shape.radius
    waiting, slot = counts & (gap < _margin(chain)), 0
    while any_lane(waiting) and slot < MAX_CONTACTS:
        contact, is_free = chain.contacts[slot], chain.contact_count <= slot
        is_alike = (contact.shape == name) & (contact.normal @ normal > _ALIKE)
        takes = waiting & (is_free | (is_alike & (gap < contact.gap)))
        contact.shape, contact.body = where(takes, name, contact.shape), where(takes, shape.body, contact.body)
        contact.point = where(takes, centre - robot.position - shape.radius * normal, contact.point)
        contact.normal, contact.gap = where(takes, normal, contact.normal), where(takes, gap, contact.gap)
        chain.contact_count += where(waiting & is_free, 1.0, 0.0)
        waiting &= ~(is_free | is_alike)
        slot += 1
