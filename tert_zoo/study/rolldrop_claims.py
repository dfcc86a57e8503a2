"""The Roll-Drop paper's claims and our explanations, each with its test."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tert_zoo.evaluation.differences import Difference, of_means
from tert_zoo.study.claims import Claim, Reading, contrast, gap, spread_ratio
from tert_zoo.study.distributions import distance
from tert_zoo.study.jobs import Groups, Result

SUCCESS_BAR = 0.8  # the paper's
_LEAST_NOISE = 0.025  # stands in for none in a ratio
_BASELINES = ("none", "erfi", "train-drop", "both")


def tolerated_noise(levels: Sequence[float], shares: Sequence[float]) -> float:
    """The noise at which success first falls below 80%, interpolated; the last level if it never does."""
    for index, share in enumerate(shares):
        if share < SUCCESS_BAR:
            if index == 0:
                return 0.0
            return float(np.interp(SUCCESS_BAR, (share, shares[index - 1]), (levels[index], levels[index - 1])))
    return levels[-1]


def tolerance(result: Result, test: str = "noise") -> float:
    return tolerated_noise(*([row[key] for row in result[test]] for key in ("noise", "success")))


def last(result: Result, curve: str) -> float:
    """The mean over the last tenth of training."""
    values = result["curves"][curve]
    return float(np.mean(values[-math.ceil(len(values) / 10) :]))


def success(noise: float, test: str = "noise") -> Reading:
    return lambda result: 100 * {row["noise"]: row["success"] for row in result[test]}[noise]


def _log_tolerance(result: Result, test: str = "noise") -> float:
    return math.log(max(tolerance(result, test), _LEAST_NOISE))


def _log_return(result: Result) -> float:
    return math.log(max(last(result, "reward"), 1e-4))


def _log_deviation(result: Result) -> float:
    return math.log(last(result, "std"))


def _weak_falls(test: str) -> Reading:
    return lambda result: 100 * result[test][-1]["falls"]


def _hidden_gain(arm: str = "", test: str = "noise") -> Callable[[Groups], Difference]:
    """Roll-Drop's gain in tolerated noise, over its gain with one of our departures from the paper put back."""

    def changed(result: Result) -> float:
        return _log_tolerance(result, test)

    own = (1, "roll-drop", _log_tolerance), (-1, "none", _log_tolerance)
    return contrast(*own, (-1, f"roll-drop{arm}", changed), (1, f"none{arm}", changed))


def _shift(groups: Groups) -> Difference:
    """Any disturbance sends a run elsewhere, so the yardstick is how far two seeds without dropout lie apart."""
    plain, dropped = ([result["visited"] for result in groups[name]] for name in ("none", "roll-drop"))
    if len(plain) < 2:
        return Difference(0.0, None)
    others = [*plain[1:], plain[0]]
    ratios = [
        distance(own, other) / distance(twin, other) for own, twin, other in zip(dropped, plain, others, strict=False)
    ]
    return of_means(np.log(ratios))


def _ratio(statement: str, test: str, measure: Callable[[Groups], Difference], effect: float = 2) -> Claim:
    return Claim(statement, test, effect, measure, is_ratio=True)


CLAIMS = (
    Claim(
        "At 25% noise Roll-Drop keeps 80% success, and the baselines under 40%",
        "Success there less the four baselines', points",
        40,
        gap(success(0.25), "roll-drop", *_BASELINES),
        ".1f",
    ),
    _ratio("It is twice as robust as no randomisation", "Tolerated noise", gap(_log_tolerance, "roll-drop", "none")),
    _ratio("It is twice as robust as ERFI", "Tolerated noise", gap(_log_tolerance, "roll-drop", "erfi")),
    _ratio(
        "Dropout in training does harm",
        "Tolerated noise, Roll-Drop over the two that have it",
        gap(_log_tolerance, "roll-drop", "train-drop", "both"),
    ),
    *(
        Claim(
            f"With {p} in training, the robot only stands",
            "Success lost at no noise, points",
            80,
            gap(success(0), "none", f"train-drop-p{p}"),
            ".1f",
        )
        for p in (0.01, 0.1)
    ),
    *(
        _ratio(
            f"With {p} in rollouts, training diverges",
            "Last deviation, over that with none",
            gap(_log_deviation, f"roll-drop-p{p}", "none"),
        )
        for p in (0.002, 0.01)
    ),
    _ratio(
        "Roll-Drop's return is higher", "Last return, over that with none", gap(_log_return, "roll-drop", "none"), 1.05
    ),
    _ratio(
        "It varies less across seeds",
        "The last return's spread with none, over Roll-Drop's",
        spread_ratio(lambda result: last(result, "reward"), "none", "roll-drop"),
    ),
    _ratio("It visits other states and actions", "Distance from a run with none, over another seed's", _shift),
    *(
        Claim(
            statement,
            "Falls avoided at kp 15, points",
            50,
            gap(_weak_falls(test), "none-kp20", "roll-drop-kp20"),
            ".1f",
        )
        for statement, test in (
            ("Only Roll-Drop stands when kp drops from 20", "gains"),
            ("The same, with a real robot's flaws", "flawed_gains"),
        )
    ),
    Claim(
        "It transfers better to a robot",
        "Success with those flaws, less that with none, points",
        20,
        gap(success(0, "flawed_walk"), "roll-drop", "none"),
        ".1f",
    ),
)

EXPLANATIONS = (
    _ratio("Stopping early hides the gain", "The gain, over that at 3/8 of the run", _hidden_gain(test="early_noise")),
    _ratio("A shaped reward hides it", "The gain, over that with shaping", _hidden_gain("-shaped")),
    _ratio("Fixed scales hide it", "The gain, over that with fixed scales", _hidden_gain("-fixed")),
)
