import imageio.v3 as iio

from tert_zoo.cli import main
from tert_zoo.study import limits
from tests.helpers import ROOT


def test_each_quantity_is_swept_until_the_robot_falls(monkeypatch, tmp_path, capsys):
    gentle = {"latency": 0, "added_mass": 0, "friction": 1, "motor_strength": 1, "push_speed": 0}
    harsh = {"latency": 0.06, "added_mass": 50, "friction": 0.01, "motor_strength": 0.05, "push_speed": 10}
    sweeps = {name: sweep._replace(values=(gentle[name], harsh[name])) for name, sweep in limits.SWEEPS.items()}
    monkeypatch.setattr(limits, "SWEEPS", sweeps)
    options = ["--backend=numba", "--env=measured_only=false", "--env=max_episode_steps=600", "--episodes=1"]
    frail = str(ROOT / "docs/comparison/teachers/0")  # it never met a flaw
    assert main(["study", "limits", frail, f"--out={tmp_path}/limits.png", *options]) == 0
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines()[2:-1]]
    assert [float(row[1]) for row in rows] == [value for sweep in sweeps.values() for value in sweep.values]
    falls = [float(row[3].strip(" %")) for row in rows]
    assert all(second > first + 20 for first, second in zip(falls[::2], falls[1::2], strict=True))
    assert iio.imread(tmp_path / "limits.png").std() > 10
