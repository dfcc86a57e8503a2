"""A correction to MuJoCo Warp's contacts with a sloped height field.

Where a shape nears the side of one of the field's prisms, MuJoCo Warp 4.2 reports a vertical contact that reaches to
the height of one of the prism's top corners. On a slope that is centimetres off, and it kicks or traps the foot.
"""

from typing import Any

import warp as wp

from tert_gym.backends.mujoco_model import BOX_SLOTS
from tert_gym.terrain import HALF_TILE, NODE_SPACING, NODES


def correct_contacts(model: Any, data: Any) -> None:
    """For `model.callback.contactfilter`. World i must have height field i."""
    contact = data.contact
    inputs = [model.hfield_data, model.hfield_size, data.geom_xpos, data.nacon, contact.geom, contact.worldid]
    wp.launch(_onto_the_surface, data.naconmax, inputs, [contact.dist, contact.pos, contact.frame])


@wp.kernel(enable_backward=False)
def _onto_the_surface(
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
    if index >= count[0] or geoms[index][0] != BOX_SLOTS or wp.abs(frames[index][0, 2]) < 0.99999:
        return
    world = worlds[index]
    lowest = positions[index] + wp.vec3(0.0, 0.0, 0.5 * distances[index] * frames[index][0, 2])
    x = wp.clamp((lowest[0] + HALF_TILE) / NODE_SPACING, 0.0, float(NODES) - 1.001)
    y = wp.clamp((lowest[1] + HALF_TILE) / NODE_SPACING, 0.0, float(NODES) - 1.001)
    corner = (world * NODES + int(y)) * NODES + int(x)
    x, y = x - wp.floor(x), y - wp.floor(y)
    span, first, last = sizes[world][2], heights[corner], heights[corner + NODES + 1]
    along_x = span * wp.where(x > y, heights[corner + 1] - first, last - heights[corner + NODES])
    along_y = span * (last - first) - along_x
    ground = geom_positions[world, BOX_SLOTS][2] + span * first + x * along_x + y * along_y

    normal = wp.normalize(wp.vec3(-along_x, -along_y, NODE_SPACING))
    tangent = wp.normalize(wp.cross(wp.vec3(0.0, 1.0, 0.0), normal))
    distances[index] = (lowest[2] - ground) * normal[2]  # a positive distance makes no constraint
    positions[index] = lowest - 0.5 * distances[index] * normal
    frames[index] = wp.matrix_from_rows(normal, tangent, wp.cross(normal, tangent))
