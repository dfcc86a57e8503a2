"""Verdicts and their intervals."""

import math

import numpy as np
import pytest
from scipy import stats

from tert_zoo.evaluation.differences import Difference
from tert_zoo.study.claims import Claim, gap, spread_ratio
from tert_zoo.study.distributions import QUANTITIES, SHARES, distance
from tert_zoo.study.inspection import describe_attention


def groups(**values):
    return {
        name: [{"settings": {"seed": seed}, "x": x} for seed, x in enumerate(row) if x is not None]
        for name, row in values.items()
    }


def reading(result):
    return result["x"]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((1, 3), "Holds"),
        ((3, 4), "Holds"),
        ((0.5, 1.5), "Smaller than claimed"),
        ((-1, 1.9), "Not found"),
        ((0, 0), "Not found"),
        ((-1, 2.1), "Undecided"),
        ((-2, -1), "Reversed"),
        (None, "Undecided"),
    ],
)
def test_a_claim_is_not_found_only_if_the_interval_rules_out_its_effect(interval, verdict, sign):
    found = Difference(0, interval and tuple(sorted(sign * end for end in interval)))
    assert Claim("", "", 2 * sign, None).verdict(found) == verdict
    assert Claim("", "", math.exp(2 * sign), None, is_ratio=True).verdict(found) == verdict


def test_seeds_are_paired_and_one_that_a_group_lacks_is_left_out():
    found = gap(reading, "a", "b")(groups(a=[1, 50, 7, 12], b=[0, None, 5, 8]))
    assert found.interval == pytest.approx(tuple(stats.ttest_rel([1, 7, 12], [0, 5, 8]).confidence_interval()))
    assert gap(reading, "a", "b", "c")(groups(a=[10], b=[1], c=[3])) == Difference(8, None)


@pytest.mark.parametrize("given", [groups(a=[1]), groups(a=[1], b=[None, 2])])
def test_a_claim_without_its_runs_says_so(given):
    assert Claim("", "", 1, gap(reading, "a", "b")).row(given)[-1] == "Never run"


def test_the_interval_of_two_spreads_covers_their_ratio_nineteen_times_in_twenty():
    rng, measure = np.random.default_rng(0), spread_ratio(reading, "a", "b")
    intervals = [measure(groups(a=rng.normal(0, 3, 3), b=rng.normal(0, 1, 9))).interval for _ in range(1000)]
    assert 0.93 < np.mean([low < math.log(3) < high for low, high in intervals]) < 0.97


def test_a_shifted_distribution_lies_its_shift_away():
    first, second = ({name: {"quantiles": stats.norm(mean, 2).ppf(SHARES)} for name in QUANTITIES} for mean in (1, 0))
    assert distance(first, second) == pytest.approx(0.5, rel=0.01)


def test_attention_is_described_by_its_older_half_and_its_cycle():
    noise = np.random.default_rng(0).uniform(size=(200, 4))
    cyclic = describe_attention(np.tile(noise[:25], (8, 1)))
    assert cyclic["attention_cycle"] > 0.99 > 0.2 > describe_attention(noise)["attention_cycle"]
    assert describe_attention(noise * [1, 1, 4, 4])["older_attention"] == pytest.approx(0.25, rel=0.1)
