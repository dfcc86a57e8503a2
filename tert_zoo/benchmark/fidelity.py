"""Whether the zoo's policies, which never saw our engine, walk on it as they do on MuJoCo."""

from tert_gym.terrain import LEVELS, ROUGH_TERRAINS
from tert_zoo import zoo
from tert_zoo.benchmark.figure import Figure, Progress
from tert_zoo.evaluation.standard import evaluate


def benchmark_fidelity(progress: Progress = lambda done: None) -> list[Figure]:
    """The standard test on our engine, beside each policy's recorded scores from the same episodes."""
    names, figures = zoo.list_policies(), []
    for index, name in enumerate(names):
        policy = zoo.load(name)
        recorded = policy.config.scores["all"]
        episodes = recorded["episodes"] // (len(ROUGH_TERRAINS) * LEVELS)
        scores = evaluate(policy, episodes=episodes, backend="numba")["all"]
        figures += [
            Figure(name, 100 * recorded["crossed"], "", "Crossed on mujoco, %"),
            Figure(name, 100 * scores.crossed, "", "Crossed on numba, %"),
            Figure(name, recorded["power"], "", "W on mujoco"),
            Figure(name, scores.power, "", "W on numba"),
        ]
        progress((index + 1) / len(names))
    return figures
