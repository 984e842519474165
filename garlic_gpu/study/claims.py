"""The paper's claims, each beside what these showers say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from garlic_gpu.leakage.design import Design
from garlic_gpu.study.corrections import (
    APART,
    EL6,
    ENSEMBLE,
    MAXIMUM,
    NETWORK,
    NOMINAL_VIEW,
    SUMMED,
    UNCORRECTED,
    Results,
)
from garlic_gpu.study.samples import PAPER_ENERGIES, Samples
from garlic_gpu.study.trial import Measured, Trial, resolution_ratio

Verdict = Literal["agrees", "disagrees", "unresolved", "not tested"]
PAPER_SAMPLING_FRACTION = 0.01869
# The paper's bands, in degrees.
SHALLOW, STEEP, OVERLAP, CLEAR = (0, 9), (39, 49), (6, 11), (17, 23)
LOW_TO_HIGH_GEV = 100.0
# What the ratio of resolutions must lie within. The paper gives no numbers for these words, so they are ours.
BETTER, COMPARABLE, NO_GAIN = (0.0, 1.0), (0.9, 1.1), (0.95, float("inf"))
SAME_FRACTION = (0.98, 1.02)
SIGNIFICANCE = 2.0
RULES = (
    "A ratio compares two resolutions on the same showers, averaged over energies; its error comes from resampling. "
    f"'Better' means a ratio below {BETTER[1]:g}, 'comparable' one from {COMPARABLE[0]:g} to {COMPARABLE[1]:g}, and "
    f"'no gain' one above {NO_GAIN[0]:g}. A claim is unresolved if its limit is within {SIGNIFICANCE:g} errors."
)


@dataclass(frozen=True)
class Claim:
    statement: str
    found: str
    n_showers: int
    verdict: Verdict


def judge(measured: Measured, limits: tuple[float, float]) -> Verdict:
    inside_by = min(measured.value - limits[0], limits[1] - measured.value)
    if abs(inside_by) < SIGNIFICANCE * measured.error:
        return "unresolved"
    return "agrees" if inside_by > 0 else "disagrees"


def _compare(
    statement: str, trials: Sequence[Trial], method: str, reference: str, limits: tuple[float, float]
) -> Claim:
    if not (trials := [trial for trial in trials if {method, reference} <= set(trial.response)]):
        return Claim(statement, "no such showers", 0, "not tested")
    ratio = resolution_ratio(trials, method, reference)
    return Claim(statement, f"ratio {ratio.text(3)}", sum(map(len, trials)), judge(ratio, limits))


def _band(trial: Trial | None, column: str, degrees: tuple[float, float]) -> list[Trial]:
    return trial.between(column, *degrees).binned() if trial else []


def check_claims(results: Results, samples: Samples, design: Design) -> Iterator[Claim]:
    statement = f"The silicon samples {PAPER_SAMPLING_FRACTION} of the energy"
    if (fraction := results.sampling_fraction) and samples.stack:
        relative = Measured(*(number / PAPER_SAMPLING_FRACTION for number in fraction))
        n_showers = int((samples.stack["theta"] == 0).sum()) or len(samples.stack)
        yield Claim(statement, fraction.text(6), n_showers, judge(relative, SAME_FRACTION))
    else:
        yield Claim(statement, "no such showers", 0, "not tested")

    fixed = [trial for energy, trial in results.fixed.items() if energy >= PAPER_ENERGIES[0]]
    low = [trial for trial in fixed if trial.mean("true_energy") < LOW_TO_HIGH_GEV]
    high = [trial for trial in fixed if trial.mean("true_energy") >= LOW_TO_HIGH_GEV]
    yield _compare("EL6 is better than shower maximum", fixed, EL6, MAXIMUM, BETTER)
    yield _compare("The ensemble is better than shower maximum", fixed, ENSEMBLE, MAXIMUM, BETTER)
    yield _compare("The ensemble is better than EL6", fixed, ENSEMBLE, EL6, BETTER)
    yield _compare("The spectrum's network is better than shower maximum", fixed, NETWORK, MAXIMUM, BETTER)
    yield _compare("The spectrum's network is better than EL6", fixed, NETWORK, EL6, BETTER)
    yield _compare(f"{design} with the ensemble is better than 20+10", fixed, ENSEMBLE, NOMINAL_VIEW, BETTER)
    comparable = f"Corrected {design} is comparable to 20+10"
    for where, trials in (("below", low), ("from", high)):
        yield _compare(f"{comparable} {where} {LOW_TO_HIGH_GEV:g} GeV", trials, NETWORK, NOMINAL_VIEW, COMPARABLE)
    for name, degrees, words, limits in (
        ("shallow", SHALLOW, "gains", BETTER),
        ("steep", STEEP, "gains nothing", NO_GAIN),
    ):
        trials = [*_band(results.angles, "theta", degrees), *_band(results.varied, "theta", degrees)]
        where = "at {} angles ({}° to {}°)".format(name, *degrees)
        yield _compare(f"The network {words} {where}", trials, NETWORK, UNCORRECTED, limits)

    clear, overlap = _band(results.barrel, "phi", CLEAR), _band(results.barrel, "phi", OVERLAP)
    whole = results.barrel.binned() if results.barrel else []
    yield _compare("In the barrel, the network gains outside the overlap", clear, SUMMED, UNCORRECTED, BETTER)
    yield _compare("In the barrel, the network gains nothing in the overlap", overlap, SUMMED, UNCORRECTED, NO_GAIN)
    yield _compare(f"{comparable} in the barrel", whole, SUMMED, NOMINAL_VIEW, COMPARABLE)
    yield _compare("Modules apart are comparable to modules summed", whole, APART, SUMMED, COMPARABLE)
