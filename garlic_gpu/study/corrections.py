"""Runs the paper's corrections on its kinds of sample. No shower is corrected by a fit that has seen it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from garlic_gpu.leakage.design import NOMINAL, Design, Filling
from garlic_gpu.leakage.first_order import (
    ENSEMBLE_POWER,
    Indicator,
    LossCurve,
    correct_first_order,
    weigh_energies,
)
from garlic_gpu.leakage.paper_networks import PaperNetworks, fit_networks, network_inputs
from garlic_gpu.leakage.table import Showers, concatenate
from garlic_gpu.study.samples import LEAST_SPECTRUM, PAPER_ENERGIES, Samples
from garlic_gpu.study.trial import Measured, Trial

IDEAL_VIEW, NOMINAL_VIEW, UNCORRECTED = "60+0", "20+10, uncorrected", "uncorrected"
MAXIMUM, EL6 = get_args(Indicator)
ENSEMBLE, NETWORK, NETWORK_FROM_20 = "ensemble", "network", "network, from 20 GeV"
SUMMED, APART = "network, modules summed", "network, modules apart"
FOLDS = 5


@dataclass
class Results:
    sampling_fraction: Measured | None = None
    fixed: dict[float, Trial] = field(default_factory=dict)
    """At normal incidence, by energy."""
    inclined: dict[tuple[float, float], Trial] = field(default_factory=dict)
    spectrum: Trial | None = None
    angles: Trial | None = None
    varied: Trial | None = None
    barrel: Trial | None = None
    parameters: dict[int, int] = field(default_factory=dict)
    """Of each table's network, as trained."""


def sampling_fraction(showers: Showers) -> Measured:
    """Of the energy, in all 60 layers."""
    deposit, true = showers["layer_energy"].sum(1, dtype=float), showers["true_energy"].astype(float)
    fraction = deposit.sum() / true.sum()
    return Measured(float(fraction), float(np.linalg.norm(deposit - fraction * true) / true.sum()))


class Corrections:
    def __init__(self, samples: Samples, design: Design, seed: int, device: str) -> None:
        self._samples, self._design, self._seed, self._device = samples, design, seed, device
        self.results = Results()
        if samples.stack:
            is_normal = samples.stack["theta"] == 0
            self.results.sampling_fraction = sampling_fraction(
                samples.stack.take(is_normal) if is_normal.any() else samples.stack
            )

    @property
    def steps(self) -> list[Callable[[], None]]:
        """To be run in order."""
        return [self._fixed_energies, self._spectra, self._random_angles, self._barrel]

    def _fixed_energies(self) -> None:
        """Sections 2.1 and 2.2 of the paper: each energy is corrected by the others."""
        self.results.fixed = {energy: self._trial(showers) for energy, showers in self._samples.normal.items()}
        trials = list(self.results.fixed.values())
        if len(trials) < 2:
            return
        pooled = concatenate([trial.showers for trial in trials])
        sets = [np.flatnonzero(pooled["true_energy"] == energy) for energy in self.results.fixed]
        networks, inputs, seen = self._fit(1, pooled, sets)
        filled, ideal = inputs[:, : self._design.depth], pooled["layer_energy"].sum(1)
        curves = {kind: [LossCurve.fit(kind, filled[rows], ideal[rows]) for rows in sets] for kind in (MAXIMUM, EL6)}
        mean_deposits = np.array([seen[rows].mean() for rows in sets])
        for tested, (trial, rows) in enumerate(zip(trials, sets, strict=True)):
            others = np.delete(np.arange(len(sets)), tested)
            for kind, of_kind in curves.items():
                self._record(trial, kind, correct_first_order([of_kind[other] for other in others], filled[rows]))
            lost = networks.lost(inputs[rows])[others]
            lost = weigh_energies(lost, mean_deposits[others].tolist(), seen[rows], ENSEMBLE_POWER)
            self._record(trial, ENSEMBLE, seen[rows] + lost)

    def _spectra(self) -> None:
        """Sections 2.3 and 2.4: trained on a spectrum at one angle, and tested at that angle."""
        for theta, showers in self._samples.spectra.items():
            spectrum, tests = self._trial(showers), list(self.results.fixed.values())
            subsets = {NETWORK: np.ones(len(showers), bool)}
            if theta:
                fixed = {key: self._trial(each) for key, each in self._samples.fixed.items() if key[1] == theta}
                self.results.inclined |= fixed
                tests = list(fixed.values())
            else:
                self.results.spectrum = spectrum
                if (from_20 := showers["true_energy"] >= PAPER_ENERGIES[0]).sum() >= LEAST_SPECTRUM:
                    subsets[NETWORK_FROM_20] = from_20
            for method, subset in subsets.items():
                self._cross_validate(2, spectrum, method, subset, tests)

    def _random_angles(self) -> None:
        """Sections 2.5 and 2.6."""
        if self._samples.angles:
            self.results.angles = self._trial(max(self._samples.angles.values(), key=len))
            self._cross_validate(3, self.results.angles, NETWORK)
        if self._samples.varied:
            self.results.varied = self._trial(self._samples.varied)
            self._cross_validate(4, self.results.varied, NETWORK)

    def _barrel(self) -> None:
        """Sections 2.7 and 2.8."""
        if self._samples.barrel:
            self.results.barrel = self._trial(self._samples.barrel, "neighbours")
            for table, method in ((5, SUMMED), (6, APART)):
                self._cross_validate(table, self.results.barrel, method)

    def _trial(self, showers: Showers, filling: Filling = "fit") -> Trial:
        trial, energy = Trial(showers, {}), showers["layer_energy"]
        self._record(trial, IDEAL_VIEW, energy.sum(1))
        for method, design in ((NOMINAL_VIEW, NOMINAL), (UNCORRECTED, self._design)):
            self._record(trial, method, design.view(energy, filling, self._device).sum(1))
        return trial

    def _record(self, trial: Trial, method: str, deposit: np.ndarray) -> None:
        in_barrel = trial.showers is self._samples.barrel
        fraction = sampling_fraction(trial.showers) if in_barrel else self.results.sampling_fraction
        assert fraction
        trial.response[method] = deposit / (fraction.value * trial.showers["true_energy"].astype(float))

    def _fit(
        self, table: int, showers: Showers, sets: Sequence[np.ndarray]
    ) -> tuple[PaperNetworks, np.ndarray, np.ndarray]:
        inputs, seen = network_inputs(table, showers, self._design, self._device)
        lost = showers["layer_energy"].sum(1) - seen
        networks = fit_networks(table, inputs, lost, sets, seed=self._seed, device=self._device)
        self.results.parameters[table] = networks.committee.parameters_per_member
        return networks, inputs, seen

    def _cross_validate(
        self, table: int, trial: Trial, method: str, trainable: np.ndarray | bool = True, tests: Sequence[Trial] = ()
    ) -> None:
        """Each fold is corrected by a network trained on the others, and `tests` by one trained on all."""
        fold = np.random.default_rng(self._seed).permutation(len(trial)) % FOLDS
        sets = [np.flatnonzero((fold != left_out) & trainable) for left_out in range(FOLDS + bool(tests))]
        networks, inputs, seen = self._fit(table, trial.showers, sets)
        self._record(trial, method, seen + networks.lost(inputs)[fold, np.arange(len(trial))])
        for test in tests:
            inputs, seen = network_inputs(table, test.showers, self._design, self._device)
            self._record(test, method, seen + networks.lost(inputs)[FOLDS])
