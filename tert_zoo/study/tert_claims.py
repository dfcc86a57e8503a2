"""The Terrain Transformer paper's claims and our suspicions, each with its test.

An effect is the paper's own where it prints one. Where it only draws one, we take its lead over RMA, 0.23 of return.
"""

from collections.abc import Callable

from tert_zoo.evaluation.differences import Difference
from tert_zoo.study.claims import Claim, Reading, contrast, gap
from tert_zoo.study.jobs import Groups, Result

_LEAD, _SEVERE = 0.23, 2.0  # of return; the second is a tenth of it
_BLIND = ("ppo", "stacked-ppo", "gru")


def _score(name: str, test: str = "scores", *terrains: str) -> Reading:
    """The mean over `terrains`, or over all; a share is in points."""
    terrains, factor = terrains or ("all",), 100 if name == "crossed" else 1
    return lambda result: factor * sum(result[test][terrain][name] for terrain in terrains) / len(terrains)


def _noted(name: str, factor: float = 1) -> Reading:
    def read(result: Result) -> float:
        if result.get(name) is None:  # the policy did not walk far enough
            raise KeyError(name)
        return factor * result[name]

    return read


_RETURN, _SHORT_RETURN = _score("episode_return"), _score("episode_return", "short_scores")


def _against_rma(statement: str, test: str, effect: float, reading: Reading, spec: str = ".2f") -> Claim:
    return Claim(statement, f"{test}, less RMA's", effect, gap(reading, "tert", "rma"), spec)


def _ablation(statement: str, group: str, effect: float) -> Claim:
    return Claim(statement, "Return lost", effect, gap(_SHORT_RETURN, "tert", group))


def _lifted(short: str, long: str) -> Callable[[Groups], Difference]:
    """How much more 20 steps gain over one, after a change."""
    groups = (1, long), (-1, short), (-1, "length-20"), (1, "length-1")
    return contrast(*((weight, name, _SHORT_RETURN) for weight, name in groups))


CLAIMS = (
    _against_rma("TERT earns more than RMA", "Return", _LEAD, _RETURN),
    _against_rma(
        "Most of all on stairs", "Return there", 0.46, _score("episode_return", "scores", "stair-up", "stair-down")
    ),
    _against_rma("It is much smoother", "Smoothness", -0.49, _score("smoothness")),
    _against_rma("It uses less power", "W", -0.37, _score("power")),
    Claim("It beats PPO", "Return, less PPO's", 3.49, gap(_RETURN, "tert", "ppo")),
    Claim(
        "It beats PPO with a history",
        "Return, less Stacked PPO's and the GRU's",
        0.94,
        gap(_RETURN, "tert", *_BLIND[1:]),
    ),
    Claim("Stacking helps PPO", "Return gained", 2.61, gap(_RETURN, "stacked-ppo", "ppo")),
    Claim("A GRU helps PPO", "Return gained", 2.5, gap(_RETURN, "gru", "ppo")),
    _against_rma("RMA fails on sand", "Crossed on soft ground, points", 100, _score("crossed", "soft"), ".1f"),
    *(
        _against_rma(statement, f"Crossed {where}, points", 60, _score("crossed", test, "stair-down"), ".1f")
        for statement, where, test in (
            ("RMA fails on real stairs down", "with a robot's flaws", "flaws"),
            ("The same, on another engine", "on PyBullet", "pybullet"),
        )
    ),
    _ablation("Online correction matters", "no-correction", _LEAD),
    _ablation("Offline pretraining matters", "no-pretraining", _LEAD),
    _ablation("A TCN is severely worse", "tcn", _SEVERE),
    _ablation("Estimating the latent costs a little", "latent", _LEAD),
    _against_rma(
        "TERT's hidden layer separates the terrains", "Terrain named, points", 20, _noted("separation", 100), ".1f"
    ),
    Claim(
        "Old steps get about as much attention",
        "The older half's weight, over the newer half's",
        1,
        contrast((1, "tert", _noted("older_attention"))),
    ),
    Claim(
        "Attention is cyclic",
        "Its highest correlation with itself, 0.2 to 1 s later",
        0.5,
        contrast((1, "tert", _noted("attention_cycle"))),
    ),
    Claim(
        "Longer sequences are better",
        "Return with 20 steps, less with one",
        _LEAD,
        gap(_SHORT_RETURN, "length-20", "length-1"),
    ),
)

SUSPICIONS = tuple(
    Claim(statement, f"What 20 steps gain over one, more {change}", _SEVERE, _lifted(short, long))
    for statement, change, short, long in (
        ("A long history copies its own actions", "with them hidden", "hidden-1", "hidden-20"),
        ("Online correction cures that", "with correction", "corrected-1", "corrected-20"),
        ("It sees too few sequences", "with 64 in each batch", "sequences-1", "length-20"),
    )
)
