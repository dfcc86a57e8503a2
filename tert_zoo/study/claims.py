"""A paper's claim, the test that was fixed for it before the runs, and what the seeds say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from tert_zoo.evaluation.differences import Difference, of_means
from tert_zoo.study.jobs import Groups, Result
from tert_zoo.study.report import Table

Reading = Callable[[Result], float]  # of one seed


@dataclass(frozen=True)
class Claim:
    statement: str
    test: str  # what `measure` gives, in words
    effect: float  # the size that is claimed for it
    measure: Callable[[Groups], Difference]  # it raises KeyError if a group has not been run
    spec: str = ".2f"
    is_ratio: bool = False  # whether `effect` is a ratio, and `measure` gives its logarithm

    def verdict(self, found: Difference) -> str:
        """A claim is not found only if the interval rules out its effect."""
        if found.interval is None:
            return "Undecided"
        effect = np.log(self.effect) if self.is_ratio else self.effect
        low, high = sorted(end / effect for end in found.interval)
        if low > 0:
            return "Holds" if high >= 1 else "Smaller than claimed"
        return "Reversed" if high < 0 else "Not found" if high < 1 else "Undecided"

    def row(self, groups: Groups) -> list[str]:
        effect = f"×{self.effect:g}" if self.is_ratio else f"{self.effect:+g}"
        try:
            found = self.measure(groups)
        except KeyError:
            return [self.statement, self.test, effect, "", "Never run"]
        shown = format(found, self.spec)
        if self.is_ratio:
            ends = "" if found.interval is None else " ({:.2f} to {:.2f})".format(*np.exp(found.interval))
            shown = f"×{np.exp(found.mean):.2f}{ends}"
        return [self.statement, self.test, effect, shown, f"**{self.verdict(found)}**"]


def claims_table(heading: str, claims: Sequence[Claim], groups: Groups) -> Table:
    return [[heading, "Test", "Claimed", "Found (95%)", "Verdict"], *(claim.row(groups) for claim in claims)]


def contrast(*parts: tuple[float, str, Reading]) -> Callable[[Groups], Difference]:
    """The sum of weight × a group's reading, seed by seed, over the seeds that all of the groups have."""

    def measure(groups: Groups) -> Difference:
        tables = [{result["settings"]["seed"]: result for result in groups[name]} for _, name, _ in parts]
        if not (seeds := sorted(set.intersection(*map(set, tables)))):
            raise KeyError("these groups share no seed")
        terms = [
            [weight * reading(table[seed]) for seed in seeds]
            for (weight, _, reading), table in zip(parts, tables, strict=True)
        ]
        return of_means(np.sum(terms, axis=0))

    return measure


def gap(reading: Reading, first: str, *others: str) -> Callable[[Groups], Difference]:
    """The first group's reading, less the mean of the others'."""
    return contrast((1, first, reading), *((-1 / len(others), name, reading) for name in others))


def spread_ratio(reading: Reading, first: str, second: str) -> Callable[[Groups], Difference]:
    """The logarithm of the first group's standard deviation over the second's, with the F distribution's interval."""

    def measure(groups: Groups) -> Difference:
        own, other = ([reading(result) for result in groups[name]] for name in (first, second))
        if min(len(set(own)), len(set(other))) < 2:
            return Difference(0.0, None)
        ratio = float(np.log(np.std(own, ddof=1) / np.std(other, ddof=1)))
        low, high = ratio - np.log(fdtri(len(own) - 1, len(other) - 1, [0.975, 0.025])) / 2
        return Difference(ratio, (low, high))

    return measure
