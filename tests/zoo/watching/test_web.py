"""The real page in headless Chromium. Tests wait for what they expect, and never for a length of time."""

import http.client
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import tert_gym
import tert_zoo
from tert_zoo.benchmark.viewer import benchmark_viewer
from tert_zoo.cli import main
from tert_zoo.policies import PolicyConfig
from tert_zoo.watching.panel import Wish
from tert_zoo.watching.stage import Choice
from tert_zoo.watching.web import WebViewer

PATIENCE = 120  # s; only a test that has failed waits this long
MARKUP = "<img src=x onerror=alert(1)>**bold**"
FLAT = {"terrain": "flat", "difficulty": 0.5, "backend": "mujoco", "command": (0, 0, 0)}


def load(name):
    if name == "pendulum":
        return tert_zoo.Policy(PolicyConfig({"kind": "mlp", "hidden": [4]}, {"angle": 3}, action_bounds=[[-1], [1]]))
    return tert_zoo.load("ppo-a1" if name == MARKUP else name)


@pytest.fixture
def viewer(plugin):
    with closing(WebViewer(Choice(("tert-a1",), FLAT), ["tert-a1", MARKUP, "pendulum"], load, "127.0.0.1", 0)) as made:
        made.url = f"http://127.0.0.1:{made.server.get_port()}"
        yield made


@pytest.fixture
def running(viewer):
    stop = threading.Event()
    (loop := threading.Thread(target=viewer.run, args=[lambda: not stop.is_set()])).start()
    yield viewer
    stop.set()
    loop.join()


@pytest.fixture
def open_page(browser):
    """At the end, no page may have shown an error or asked another host for anything."""
    problems, pages = [], []

    def open_(url):
        pages.append(page := browser.new_page(viewport={"width": 800, "height": 720}))
        page.set_default_timeout(1000 * PATIENCE)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("request", lambda sent: sent.url.startswith((url, "blob:", "data:")) or problems.append(sent.url))
        page.goto(url)
        page.wait_for_selector("[data-status]")
        return page

    yield open_
    for page in pages:
        page.close()
    assert problems == []


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def shows(page, text):
    page.get_by_text(text).first.wait_for()


def pick(page, label, option):
    page.get_by_label(label, exact=True).first.click()
    page.get_by_role("option", name=option, exact=True).click()


def press(page, key):
    """Once the control that was last used has given the keyboard back."""
    page.wait_for_function("document.activeElement.tagName != 'INPUT'")
    page.keyboard.press(key)


def state(viewer):
    return viewer.stage.walkers[0].task.state


def test_a_person_can_drive_push_and_change_the_scene(running, open_page):
    viewer, page = running, open_page(running.url)
    wait_for(lambda: viewer.stage.seconds > 2)
    (client,) = viewer.server.get_clients().values()
    camera, start = client.camera.position.copy(), state(viewer).position[0]
    page.get_by_role("button", name="Push").click()
    wait_for(lambda: state(viewer).position[0, 1] > start[1] + 0.06)

    page.keyboard.down("q")
    wait_for(lambda: viewer.stage.controls.command[2] == 0.2)
    for key in "qq":
        page.keyboard.press(key)
    wait_for(lambda: state(viewer).heading[0] > 1)
    assert client.camera.position == pytest.approx(camera)
    for key in "xaaaaa ":
        page.keyboard.press(key)
    shows(page, "sideways speed is limited to 0.4 m/s")
    shows(page, "paused")
    seconds = viewer.stage.seconds
    page.keyboard.press("n")
    shows(page, f"{seconds + 0.02:.2f} s")
    assert page.get_by_role("img", name="Attention").locator("rect").count() > 5

    pick(page, "Terrain", "gaps")
    shows(page, "gaps, 0.00 s")
    assert viewer.stage.walkers[0].task.tiles[0].surface.min() == pytest.approx(-0.04, abs=0.01)
    press(page, "x")
    wait_for(lambda: not viewer.stage.controls.command.any())
    pick(page, "Beside it", MARKUP)
    shows(page, f"{MARKUP} at 0.0, 0.4 m")
    page.get_by_label("Height scan").click()
    page.get_by_label("Contacts").click()
    press(page, "n")
    shows(page, f"Footfalls of {MARKUP}")

    stage = viewer.stage
    pick(page, "Policy", "pendulum")
    shows(page, "cannot play pendulum")
    assert viewer.stage is stage
    page.wait_for_function("[...document.querySelectorAll('input')].every(box => box.value != 'pendulum')")


def test_it_outlasts_a_reload_a_second_tab_and_closed_tabs(running, open_page):
    running.stage.controls.is_paused = True
    first = open_page(running.url)
    first.reload()
    second = open_page(running.url)
    second.keyboard.press("n")
    shows(first, "flat, 0.02 s")
    first.close()
    second.close()
    wait_for(lambda: not running.server.get_clients())
    open_page(running.url).keyboard.press("n")
    wait_for(lambda: running.stage.seconds == 0.04)


def grant(viewer, **wishes):
    for wish in wishes.items():
        viewer._panel.wishes.put(Wish(*wish))
    viewer.turn()
    wait_for(lambda: viewer.turn() or viewer._wanted is None)


def test_sliders_and_pickers_change_the_robot_and_two_policies_meet_the_same(viewer):
    grant(viewer, beside=MARKUP, terrain="obstacle", difficulty=8, added_mass=7, latency=20, backend="pybullet")
    grant(viewer, command=(0, 1.5))
    first, second = (walker.task for walker in viewer.stage.walkers)
    assert np.array_equal(first.tiles[0].boxes, second.tiles[0].boxes) and first.tiles[0].difficulty == 0.8
    for task in (first, second):
        drawn = task.drawn_dynamics()
        assert (drawn["added_mass"], drawn["latency"], drawn["friction"]) == (
            7,
            0.02,
            first.drawn_dynamics()["friction"],
        )
        assert (task.options.backend, task.check_started().asked[0, 0]) == ("pybullet", 0.85)


def test_what_the_page_never_offered_leaves_the_scene_alone(viewer):
    tert_gym.register_terrain("late", lambda difficulty, rng: 1 / 0)
    viewer._panel._choices["terrain"].append("late")
    stage = viewer.stage
    for wish in ({"policy": "rma-a1"}, {"terrain": "/a/file.npy"}, {"terrain": "late"}, {"friction": float("nan")}):
        grant(viewer, **wish)
    grant(viewer, command=(0, float("nan")), speed="9×")
    assert viewer.stage is stage and np.isfinite(stage.controls.command).all() and stage.controls.speed == 1
    assert viewer.server.request_share_url() is None


def test_after_a_fall_it_starts_again(viewer):
    viewer._change_scene(Choice(("tert-a1",), FLAT | {"kp": 1}))
    endings = [viewer.turn() or viewer.stage.walkers[0].ending for _ in range(200)]
    assert None in endings[endings.index("fell on its belly") :]


def test_only_its_own_page_may_connect(viewer):
    port = viewer.server.get_port()
    listening = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]

    def admits(host, origin):
        try:
            link = socket.create_connection(("127.0.0.1", port))
            with connect(f"ws://{host}", sock=link, origin=origin, proxy=None):
                return True
        except InvalidStatus:
            return False

    own = f"127.0.0.1:{port}"
    assert admits(own, f"http://{own}") and admits("localhost:9", "http://localhost:9")  # as through a tunnel
    for origin in ("http://other.example", "http://127.0.0.1:9", "null", None):
        assert not admits(own, origin)
    assert not admits(f"rebound.example:{port}", f"http://rebound.example:{port}")

    def get(path):
        (client := http.client.HTTPConnection("127.0.0.1", port)).request("GET", path)
        return client.getresponse()

    assert get("/?websocket=ws://127.0.0.1:9").status == 404
    assert "frame-ancestors 'none'" in get("/").headers["Content-Security-Policy"]


def test_a_busy_port_a_missing_extra_and_an_unfit_policy_each_get_one_line(viewer, capsys, monkeypatch):
    assert main(["play", "ppo-a1", "--web", f"--port={viewer.server.get_port()}"]) == 1
    assert main(["play", "ppo-a1", "--web", "--port=0", "--env=observation=rolldrop"]) == 1
    monkeypatch.setitem(sys.modules, "tert_zoo.watching.web", None)
    assert main(["play", "ppo-a1", "--web"]) == 1
    busy, unfit, missing = capsys.readouterr().err.splitlines()
    assert "another with --port" in busy and "cannot play ppo-a1" in unfit and 'pip install ".[web]"' in missing


def test_the_command_serves_on_loopback_without_opengl(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    command = [sys.executable, "-m", "tert_zoo", "play", "ppo-a1", "--web", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(r"http://127.0.0.1:(\d+)", process.stdout.readline())[1])
            (client := http.client.HTTPConnection("127.0.0.1", port)).request("GET", "/")
            assert client.getresponse().status == 200
        finally:
            process.terminate()


def test_the_benchmark_measures_each_scene():
    assert [figure.value > 0 for figure in benchmark_viewer(steps=3)] == [True] * 3
