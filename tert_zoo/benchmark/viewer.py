"""What the browser viewer costs its server."""

import time
from contextlib import closing

from tert_gym.robot import CONTROL_DT
from tert_zoo.benchmark.figure import Figure
from tert_zoo.zoo import load

_SCENES = {
    "tert-a1 on mujoco": (("tert-a1",), "mujoco"),
    "tert-a1 and rma-a1 on mujoco": (("tert-a1", "rma-a1"), "mujoco"),
    "tert-a1 and tert-a1-paper on pybullet": (("tert-a1", "tert-a1-paper"), "pybullet"),
}


def benchmark_viewer(steps: int = 400) -> list[Figure]:
    """The processor time of all its threads, in real time, while a client takes all that it sends."""
    import viser
    from websockets.sync.client import connect

    from tert_zoo.watching.stage import Choice
    from tert_zoo.watching.web import WebViewer

    figures = []
    for name, (policies, backend) in _SCENES.items():
        choice = Choice(policies, {"terrain": "obstacle", "difficulty": 0.5, "backend": backend})
        with closing(WebViewer(choice, policies, load, "127.0.0.1", 0)) as viewer:
            address, protocol = f"127.0.0.1:{viewer.server.get_port()}", f"viser-v{viser.__version__}"
            options: dict = {"origin": f"http://{address}", "subprotocols": [protocol], "max_queue": None}
            with connect(f"ws://{address}", proxy=None, max_size=None, **options):
                viewer.turn()
                began, spent = time.monotonic(), time.process_time()
                for step in range(1, steps + 1):
                    viewer.turn()
                    time.sleep(max(began + step * CONTROL_DT - time.monotonic(), 0))
                figures.append(
                    Figure(name, 100 * (time.process_time() - spent) / (steps * CONTROL_DT), "% of one core")
                )
    return figures
