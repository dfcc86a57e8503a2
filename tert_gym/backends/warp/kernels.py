"""What we add to MuJoCo Warp's step."""

from typing import Any

import warp as wp

from tert_gym.terrain import HALF_TILE


@wp.kernel(enable_backward=False)
def set_targets(
    targets: wp.array2d[float],
    motors: wp.array[wp.vec4],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    ctrl: wp.array2d[float],
) -> None:
    """Moves each target until it asks for a torque within `robot.torque_range`. `motors` are `Dynamics.motor`."""
    world, joint = wp.tid()
    kp, kd, limit, motor_speed = motors[world][0], motors[world][1], motors[world][2], motors[world][3]
    target = targets[world, joint]
    speed = qvel[world, 6 + joint]
    if wp.isfinite(motor_speed):
        asked, share = kp * (target - qpos[world, 7 + joint]) - kd * speed, speed / motor_speed
        given = wp.clamp(asked, -limit * wp.clamp(1.0 + share, 0.0, 1.0), limit * wp.clamp(1.0 - share, 0.0, 1.0))
        target += (given - asked) / wp.max(kp, 1e-9)
    ctrl[world, joint] = target


def correct_contacts(model: Any, data: Any, field_geom: int) -> None:
    """For `model.callback.contactfilter`. World i must have height field i.

    Where a shape nears the side of one of a field's prisms, MuJoCo Warp 4.2 reports a vertical contact that reaches to
    the height of one of the prism's top corners. On a slope that is centimetres off, and it kicks or traps the foot.
    """
    contact = data.contact
    fields = [field_geom, model.hfield_adr, model.hfield_nrow, model.hfield_data, model.hfield_size]
    inputs = [*fields, data.geom_xpos, data.nacon, contact.geom, contact.worldid]
    wp.launch(_onto_the_surface, data.naconmax, inputs, [contact.dist, contact.pos, contact.frame])


@wp.kernel(enable_backward=False)
def _onto_the_surface(
    field_geom: int,
    starts: wp.array[int],
    node_counts: wp.array[int],
    heights: wp.array[float],
    sizes: wp.array[wp.vec4],
    geom_positions: wp.array2d[wp.vec3],
    count: wp.array[int],
    geoms: wp.array[wp.vec2i],
    worlds: wp.array[int],
    distances: wp.array[float],
    positions: wp.array[wp.vec3],
    frames: wp.array[wp.mat33],
) -> None:
    """Measures each vertical contact anew, against the triangle under the shape's lowest point."""
    index = wp.tid()
    if index >= count[0] or geoms[index][0] != field_geom or wp.abs(frames[index][0, 2]) < 0.99999:
        return
    world = worlds[index]
    nodes = node_counts[world]
    spacing = 2.0 * HALF_TILE / float(nodes - 1)
    lowest = positions[index] + wp.vec3(0.0, 0.0, 0.5 * distances[index] * frames[index][0, 2])
    x = wp.clamp((lowest[0] + HALF_TILE) / spacing, 0.0, float(nodes) - 1.001)
    y = wp.clamp((lowest[1] + HALF_TILE) / spacing, 0.0, float(nodes) - 1.001)
    corner = starts[world] + int(y) * nodes + int(x)
    x, y = x - wp.floor(x), y - wp.floor(y)
    span, first, last = sizes[world][2], heights[corner], heights[corner + nodes + 1]
    along_x = span * wp.where(x > y, heights[corner + 1] - first, last - heights[corner + nodes])
    along_y = span * (last - first) - along_x
    ground = geom_positions[world, field_geom][2] + span * first + x * along_x + y * along_y

    normal = wp.normalize(wp.vec3(-along_x, -along_y, spacing))
    tangent = wp.normalize(wp.cross(wp.vec3(0.0, 1.0, 0.0), normal))
    distances[index] = (lowest[2] - ground) * normal[2]  # a positive distance makes no constraint
    positions[index] = lowest - 0.5 * distances[index] * normal
    frames[index] = wp.matrix_from_rows(normal, tangent, wp.cross(normal, tangent))
