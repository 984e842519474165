"""The report's figures. The first of `series` is our own result."""

from collections.abc import Sequence
from dataclasses import dataclass

import awkward as ak
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from garlic_gpu.evaluation.curves import COS_THETA_EDGES, WIDE_ENERGY_EDGES, binned, share
from garlic_gpu.evaluation.metrics import PURITY_SPLIT
from garlic_gpu.evaluation.pairs import MAX_MASS, PI0_MASS
from garlic_gpu.evaluation.truth import PHOTON, Kind
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.plots.page import literal

NEAR_TRACK = 100.0  # mm
PION_PDG = 211
MARKERS = "osD^v<>"
X_LABELS = {
    "energy": "Energy (GeV)",
    "cos_theta": "|cos θ|",
    "track_distance": "Distance to the nearest track (mm)",
    "photon_distance": "Distance to the nearest photon (mm)",
    "distance": "Distance between the photons at the front face (mm)",
}
KIND_COLOURS = {
    Kind.CHARGED_HADRON: "#b2182b",
    Kind.NEUTRAL_HADRON: "#5e3c99",
    Kind.ELECTRON: "#1b9e77",
    Kind.OTHER: "0.5",
}


@dataclass(frozen=True)
class Series:
    name: str
    curves: dict[str, dict[str, list]]
    matches: ak.Array


def _grid(rows: int, columns: int) -> tuple[Figure, list[Axes]]:
    # Fixed margins, because an automatic layout draws each figure twice.
    height = 3.2 * rows + 0.4
    figure = Figure(figsize=(10, height))
    margins = {"left": 0.07, "right": 0.985, "bottom": 0.55 / height, "top": 1 - 0.5 / height}
    figure.subplots(rows, columns, gridspec_kw={**margins, "wspace": 0.11 * columns, "hspace": 0.32})
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def _with_legend(figure: Figure) -> Figure:
    """One legend above all plots, with the entries of the first."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper center", ncols=min(len(labels), 5) or 1, frameon=False, borderaxespad=0)
    return figure


def _x_axis(axes: Axes, quantity: str) -> None:
    axes.set_xlabel(X_LABELS[quantity])
    if quantity == "energy":
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_locator=NullLocator())


def _draw_curves(axes: Axes, series: Sequence[Series], name: str, y_label: str, is_share: bool = True) -> None:
    quantity = name.partition("_by_")[2]
    for index, one in enumerate(series):
        edges, value, error = (np.array(one.curves[name][key], float) for key in ("edges", "value", "error"))
        place = 0.5 + 0.3 * (index - (len(series) - 1) / 2) / len(series)  # apart, so that error bars don't overlap
        low, high = edges[:-1], edges[1:]
        x = low * (high / low) ** place if quantity == "energy" else low + place * (high - low)
        bars = [np.minimum(error, value), np.minimum(error, 100 - value)] if is_share else error
        style = {"marker": MARKERS[index % len(MARKERS)], "markersize": 4, "linewidth": 1, "zorder": 9 - index / 99}
        axes.errorbar(x, value, bars, label=literal(one.name), **style)  # type: ignore[arg-type]
    axes.set_ylabel(y_label)
    axes.grid(axis="y", color="0.92")
    if quantity != "energy":
        axes.set_xlim(edges[0], edges[-1])
    elif not any(one.curves[name]["value"].count(None) < len(value) for one in series):
        axes.set_xlim(edges[0], edges[-1])
    _x_axis(axes, quantity)


def _draw_counts(axes: Axes, curve: dict[str, list]) -> None:
    density = curve["count"] / np.diff(axes.xaxis.get_transform().transform(np.array(curve["edges"], float)))
    height = 0.35 * density / max(density.max(), 1e-9)
    axes.stairs(height, curve["edges"], fill=True, color="0.88", transform=axes.get_xaxis_transform(), zorder=0)


def _draw_histogram(axes: Axes, values: np.ndarray, edges: np.ndarray, label: str, **style: object) -> None:
    axes.stairs(np.histogram(values, edges)[0], edges, label=literal(label), linewidth=1.4, **style)  # type: ignore[arg-type]


def _draw_distributions(
    axes: Axes, series: Sequence[Series], samples: list[np.ndarray], x_label: str, signed: bool = False
) -> None:
    reach = max(np.percentile(np.abs(np.concatenate(samples)), 98), 1e-3)
    edges = np.linspace(-reach if signed else 0, reach, 26)
    for one, values in zip(series, samples, strict=True):
        _draw_histogram(axes, values.clip(edges[0], edges[-1]), edges, one.name)
    axes.set(xlabel=x_label, ylabel="Events")


def observables(matches: ak.Array) -> Figure:
    rows = Jagged.from_awkward(matches["candidates"])
    classes = {"Photons": rows["kind"] == PHOTON, "Charged pions": np.abs(rows["pdg"]) == PION_PDG}
    planes = (
        {"min_transverse_rms": "Minimum transverse RMS (mm)", "energy_fraction_5_10": "Energy fraction, 5 to 10 X₀"},
        {"fractal_dimension": "Fractal dimension", "pointing_angle": "Pointing angle (rad)"},
    )
    figure, plots = _grid(2, 2)
    for plane, row in zip(planes, (plots[:2], plots[2:]), strict=True):
        (x, y), (x_label, y_label) = (rows[f"observables.{name}"] for name in plane), plane.values()
        edges = [np.linspace(0, np.percentile(v, 98) * 1.3 + 1e-6 if len(v) else 1, 31) for v in (x, y)]
        for axes, (title, kept) in zip(row, classes.items(), strict=True):
            density = np.ma.masked_equal(np.histogram2d(x[kept], y[kept], edges)[0].T, 0)
            mesh = axes.pcolormesh(*edges, density, cmap="viridis", vmin=0, vmax=density.filled(1).max())
            figure.colorbar(mesh, label="Candidates", pad=0.02, fraction=0.12)
            axes.set(xlabel=x_label, ylabel=y_label)
            axes.set_title(f"{title} ({kept.sum():,})", fontsize="medium")
    return figure


def scores(matches: ak.Array) -> Figure:
    rows = Jagged.from_awkward(matches["candidates"])
    near, edges = rows["track_distance"] < NEAR_TRACK, np.linspace(0, 1, 21)
    figure, plots = _grid(1, 2)
    for axes, title, kept in zip(plots, ("far from tracks", "near a track"), (~near, near), strict=True):
        for kind, colour in {PHOTON: "C0", **KIND_COLOURS}.items():
            _draw_histogram(axes, rows["score"][kept & (rows["kind"] == kind)], edges, _kind_name(kind), color=colour)
        axes.set(xlabel=f"Score, {title}", ylabel="Candidates", ylim=(0.5, 2 * max(kept.sum(), 5)), yscale="log")
        axes.yaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_locator=NullLocator())
    return _with_legend(figure)


def _kind_name(kind: Kind) -> str:
    return kind.name.replace("_", " ").capitalize()


def efficiency(series: Sequence[Series]) -> Figure:
    figure, plots = _grid(2, 2)
    for axes, quantity in zip(plots, ("energy", "cos_theta", "track_distance", "photon_distance"), strict=True):
        _draw_curves(axes, series, f"efficiency_by_{quantity}", "Efficiency (%)")
        _draw_counts(axes, series[0].curves[f"efficiency_by_{quantity}"])
    return _with_legend(figure)


def purity(series: Sequence[Series]) -> Figure:
    figure, plots = _grid(2, 2)
    found = Jagged.from_awkward(series[0].matches["clusters"])
    views = {
        "energy": (found["energy"], np.array([0.1, *WIDE_ENERGY_EDGES]), found["energy"] > 0),
        "cos_theta": (np.abs(found["cos_theta"]), COS_THETA_EDGES, found["energy"] > PURITY_SPLIT),
    }
    for upper, lower, (quantity, (x, edges, kept)) in zip(plots[:2], plots[2:], views.items(), strict=True):
        _draw_curves(upper, series, f"purity_by_{quantity}", "Led by a photon (%)")
        base = np.zeros(len(edges) - 1)
        for kind, colour in KIND_COLOURS.items():
            top = base + np.nan_to_num(binned(share, found["kind"] == kind, x, edges, kept).value)
            lower.stairs(top, edges, baseline=base, fill=True, color=colour, alpha=0.8, label=_kind_name(kind))
            base = top
        _x_axis(lower, quantity)
        lower.set(ylabel="Led by another particle (%)", xlim=upper.get_xlim(), ylim=(0, 1.4 * max(base.max(), 1)))
    plots[2].legend(frameon=False, ncols=2, loc="upper right")
    return _with_legend(figure)


def charged_energy(series: Sequence[Series]) -> Figure:
    figure, (absolute, relative) = _grid(1, 2)
    charged, held = (
        [ak.to_numpy(ak.sum(one.matches["clusters"][name], axis=1)) for one in series]
        for name in ("held_charged", "held")
    )
    shares = [100 * part / np.where(whole > 0, whole, 1) for part, whole in zip(charged, held, strict=True)]
    _draw_distributions(absolute, series, charged, "Charged hadrons' energy (GeV)")
    _draw_distributions(relative, series, shares, "Its share of the selected energy (%)")
    return _with_legend(figure)


def event_energy(series: Sequence[Series]) -> Figure:
    figure, (correlation, difference) = _grid(1, 2)
    generated = ak.to_numpy(series[0].matches["generated"])
    measured = [ak.to_numpy(one.matches["reconstructed"]) for one in series]
    for index, (one, energy) in enumerate(zip(series, measured, strict=True)):
        correlation.plot(
            generated, energy, ".", markersize=4, alpha=0.7, label=literal(one.name), zorder=9 - index / 99
        )
    correlation.axline((0, 0), slope=1, color="0.6", linewidth=1)
    correlation.set(xlabel="Generated (GeV)", ylabel="Reconstructed (GeV)")
    residuals = [energy - generated for energy in measured]
    _draw_distributions(difference, series, residuals, "Reconstructed minus generated (GeV)", signed=True)
    return _with_legend(figure)


def response(series: Sequence[Series]) -> Figure:
    figure, plots = _grid(2, 2)
    for upper, lower, quantity in zip(plots[:2], plots[2:], ("energy", "cos_theta"), strict=True):
        _draw_curves(upper, series, f"response_by_{quantity}", "Median response (%)", is_share=False)
        upper.axhline(100, color="0.6", linewidth=1)
        _draw_curves(lower, series, f"resolution_by_{quantity}", "RMS90 of ΔE/E · √E (%)", is_share=False)
        lower.set_ylim(bottom=0)
    return _with_legend(figure)


def separation(series: Sequence[Series]) -> Figure:
    figure, (pairs, singles) = _grid(1, 2)
    _draw_curves(pairs, series, "separation_by_distance", "Both resolved (%)")
    _draw_counts(pairs, series[0].curves["separation_by_distance"])
    _draw_curves(singles, series, "resolved_by_energy", "Resolved (%)")
    return _with_legend(figure)


def pi0s(series: Sequence[Series]) -> Figure:
    figure, (every, true, fit) = _grid(1, 3)
    edges = np.linspace(0, 1000 * MAX_MASS, 51)
    for one in series:
        pairs = Jagged.from_awkward(one.matches["diphotons"])
        _draw_histogram(every, 1000 * pairs["mass"], edges, one.name)
        _draw_histogram(true, 1000 * pairs["mass"][pairs["is_pi0"]], edges, one.name)
    for axes, label in (every, "Pairs"), (true, "True pairs"):
        axes.axvline(1000 * PI0_MASS, color="0.6", linewidth=1, zorder=0)
        axes.set(xlabel="Mass (MeV)", ylabel=label)
    rows, edges = Jagged.from_awkward(series[0].matches["pi0s"]), np.linspace(-40, 40, 41)
    for name, colour in ("summed", "0.5"), ("fitted", "C0"):
        _draw_histogram(fit, 100 * (rows[name] / rows["true"] - 1), edges, name.capitalize(), color=colour)
    fit.set(xlabel="Error of the π⁰ energy (%)", ylabel="True candidates")
    fit.legend(frameon=False, handlelength=1, borderaxespad=0, loc="upper right")
    return _with_legend(figure)
