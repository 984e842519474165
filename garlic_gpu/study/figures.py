"""Counterparts of the paper's figures 2 to 16. A figure whose showers are missing is None."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from garlic_gpu.leakage.design import Design
from garlic_gpu.leakage.first_order import LossCurve, indicator
from garlic_gpu.study import panels
from garlic_gpu.study.claims import CLEAR, OVERLAP, SHALLOW, STEEP
from garlic_gpu.study.corrections import (
    APART,
    EL6,
    ENSEMBLE,
    IDEAL_VIEW,
    MAXIMUM,
    NETWORK,
    NETWORK_FROM_20,
    NOMINAL_VIEW,
    SUMMED,
    UNCORRECTED,
    Results,
)
from garlic_gpu.study.panels import deviations, finish, grid, histograms, resolutions
from garlic_gpu.study.trial import Trial

Numbered = tuple[int, Figure | None, str]
VIEWS = (IDEAL_VIEW, NOMINAL_VIEW, UNCORRECTED)
BEFORE_AND_AFTER = (UNCORRECTED, NETWORK)
PROFILE_AZIMUTHS = 17.38, 9.27  # degrees: the paper's two showers
RADIAL_BIN = 10.0  # mm


def nearest(available: Sequence[float], wanted: Sequence[float]) -> list[float]:
    return sorted({min(available, key=lambda value: abs(np.log(value / each))) for each in wanted}) if available else []


def fixed_energy_figures(results: Results, design: Design) -> Iterator[Numbered]:
    fixed = results.fixed

    def at_energies(wanted: Sequence[float], method: str, *others: str) -> Figure | None:
        chosen = nearest([energy for energy, trial in fixed.items() if method in trial.response], wanted)
        return _histograms({f"{energy:g} GeV": fixed[energy] for energy in chosen}, *others, method)

    def against_energy(method: str, *others: str) -> Figure | None:
        trials = [trial for trial in fixed.values() if method in trial.response]
        return _resolutions(trials, EL6, method, *others)

    chosen = nearest(list(fixed), range(50, 101, 10))
    yield (
        2,
        _loss_curves({energy: fixed[energy] for energy in chosen}, design),
        (
            "The share of the deposit that is lost, against the first layer of shower maximum (top) and EL6 (bottom): "
            "each shower, and the means that the corrections use."
        ),
    )
    yield 3, at_energies((50, 250), EL6, MAXIMUM), "The first-order corrections, with the tested energy left out."
    yield 4, at_energies((50, 250), ENSEMBLE, EL6), "The ensemble of table 1, with the tested energy left out."
    yield 5, against_energy(ENSEMBLE), "Resolution with EL6 and with the ensemble."
    yield 6, at_energies((50, 100, 250), NETWORK), "The network of table 2, trained on an energy spectrum."
    yield 7, against_energy(NETWORK, NETWORK_FROM_20), "Resolution with that network, trained on two spectra."
    inclined = {f"{e:g} GeV at {np.degrees(theta):.0f}°": trial for (e, theta), trial in results.inclined.items()}
    yield 8, _histograms(dict(list(inclined.items())[:4]), NETWORK), "The same network, trained and tested at an angle."


def spectrum_figures(results: Results) -> Iterator[Numbered]:
    spectrum, angles, varied = results.spectrum, results.angles, results.varied
    yield 9, _scatter_and_ends(spectrum, "true_energy"), "A spectrum at normal incidence, with the network of table 2."
    yield 10, _resolutions(spectrum.binned() if spectrum else [], NETWORK, NETWORK_FROM_20), "Its resolution."
    energy = f"{angles.mean('true_energy'):.4g} GeV" if angles else "One energy"
    yield 11, _scatter_and_ends(angles, "theta"), f"{energy} at random angles, with the network of table 3."
    yield 12, _resolutions(angles.binned("theta") if angles else [], NETWORK, column="theta"), "Its resolution."
    yield 13, _varied(varied) if varied else None, "Random energies and angles, with the network of table 4."


def barrel_figures(results: Results) -> Iterator[Numbered]:
    barrel = results.barrel
    yield (
        14,
        _summed(barrel) if barrel else None,
        (
            "The barrel with its modules summed (table 5). In the overlap a shower runs on into the next module's thin "
            "layers, which distorts the summed profile."
        ),
    )
    yield (
        15,
        _modules(barrel) if barrel else None,
        (
            "Profiles against the radius, for a shower outside the overlap and one in it. The layer "
            "table keeps a point for each layer of each module, where the paper shows single deposits."
        ),
    )
    yield 16, _apart(barrel) if barrel else None, "The barrel with its modules apart (table 6)."


def _histograms(trials: dict[str, Trial], *methods: str) -> Figure | None:
    if not trials:
        return None
    figure, axes = grid(len(trials), 3 if len(trials) == 3 else 2)
    for each, (title, trial) in zip(axes, trials.items(), strict=True):
        histograms(each, trial, (IDEAL_VIEW, UNCORRECTED, *methods), title)
    return figure


def _resolutions(trials: Sequence[Trial], *methods: str, column: str = "true_energy") -> Figure | None:
    if not trials:
        return None
    figure, [axes] = grid(1)
    resolutions(axes, trials, (*VIEWS, *methods), column)
    return figure


def _loss_curves(trials: dict[float, Trial], design: Design) -> Figure | None:
    if not trials:
        return None
    figure, axes = grid(4)
    for kind, label, (each, means) in ((MAXIMUM, "First layer of shower maximum", axes[:2]), (EL6, EL6, axes[2:])):
        for energy, trial in trials.items():
            layer_energy = trial.showers["layer_energy"]
            filled, ideal = design.view(layer_energy), layer_energy.sum(1)
            points = indicator(kind, filled), 1 - filled.sum(1) / ideal.clip(1e-30)
            each.plot(*(values[: panels.MAX_POINTS] for values in points), ".", markersize=2)
            curve = LossCurve.fit(kind, filled, ideal)
            means.plot(curve.centres, curve.lost_share, ".-", linewidth=0.8, label=f"{energy:g} GeV ({len(trial):,})")
        finish(each, "Showers", label, "Share lost")
        finish(means, "Means", label, "Share lost")
    return figure


def _scatter_and_ends(trial: Trial | None, column: str) -> Figure | None:
    if not trial:
        return None
    figure, axes = grid(3, 3)
    deviations(axes[0], trial, BEFORE_AND_AFTER, column)
    bins = trial.binned(column)
    for each, end in zip(axes[1:], (bins[0], bins[-1]), strict=True):
        values, unit = (end.degrees(column), "°") if column == "theta" else (end.showers[column], " GeV")
        histograms(each, end, (IDEAL_VIEW, *BEFORE_AND_AFTER), f"{values.min():.0f} to {values.max():.0f}{unit}")
    return figure


def _varied(trial: Trial) -> Figure:
    figure, axes = grid(4)
    for side, band in enumerate((SHALLOW, STEEP)):
        part, title = trial.between("theta", *band), "{}° to {}°".format(*band)
        resolutions(axes[side], part.binned(), (*VIEWS, NETWORK), title=title)
        deviations(axes[2 + side], part, BEFORE_AND_AFTER, title=title)
    return figure


def _in_and_out_of_overlap(axes: Sequence[Axes], trial: Trial, method: str) -> None:
    for each, name, band in zip(axes, ("No overlap", "Overlap"), (CLEAR, OVERLAP), strict=True):
        resolutions(
            each, trial.between("phi", *band).binned(), (*VIEWS, method), title="{}, {}° to {}°".format(name, *band)
        )


def _example(trial: Trial, azimuth: float) -> tuple[int, str]:
    """The row of a shower at about that azimuth and near normal incidence, and its title."""
    row = int((np.abs(trial.degrees("phi") - azimuth) + trial.degrees("theta") / 30).argmin())
    return row, f"{trial.showers['true_energy'][row]:.0f} GeV at azimuth {trial.degrees('phi')[row]:.1f}°"


def _summed(trial: Trial) -> Figure:
    figure, axes = grid(5)
    _in_and_out_of_overlap(axes[:2], trial, SUMMED)
    deviations(axes[2], trial, (UNCORRECTED,), "phi")
    row, title = _example(trial, PROFILE_AZIMUTHS[1])
    profile = 1e3 * trial.showers["layer_energy"][row]
    axes[3].stairs(profile, np.arange(len(profile) + 1) + 0.5, color=panels.BLACK)
    finish(axes[3], title, "Layer", "Deposit (MeV)")
    deviations(axes[4], trial, (UNCORRECTED, SUMMED))
    return figure


def _modules(trial: Trial) -> Figure:
    figure, axes = grid(4)
    for side, azimuth in enumerate(PROFILE_AZIMUTHS):
        row, title = _example(trial, azimuth)
        radius, energy = trial.showers["module_radius"][row], 1e3 * trial.showers["module_energy"][row]
        bins = (radius[energy > 0] // RADIAL_BIN).astype(int)
        if len(bins):
            binned = np.bincount(bins - bins.min(), energy[energy > 0])
            axes[side].stairs(binned, RADIAL_BIN * np.arange(bins.min(), bins.max() + 2), color=panels.BLACK)
        finish(axes[side], f"{title}, in bins of {RADIAL_BIN:g} mm", "Radius (mm)", "Deposit (MeV)")
        for name, r, e in zip(("first", "second"), radius.reshape(2, -1), energy.reshape(2, -1), strict=True):
            axes[2 + side].plot(r[e > 0], e[e > 0], ".", label=f"{name} module")
        finish(axes[2 + side], f"{title}, by module", "Radius (mm)", "Deposit (MeV)")
    return figure


def _apart(trial: Trial) -> Figure:
    figure, axes = grid(4)
    _in_and_out_of_overlap(axes[:2], trial, APART)
    deviations(axes[2], trial, (UNCORRECTED, APART), "phi")
    histograms(axes[3], trial, (SUMMED, APART), "All angles and energies")
    return figure
