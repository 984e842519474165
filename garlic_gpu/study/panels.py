"""The kinds of panel that the study's figures are made of."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from garlic_gpu.study import corrections as c
from garlic_gpu.study.designs import FLOOR, OURS, PLAIN_SUM
from garlic_gpu.study.trial import Trial

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
BLACK, GREY, ORANGE, SKY, GREEN = "#000000", "#777777", "#E69F00", "#56B4E9", "#009E73"
BLUE, RED, PINK = "#0072B2", "#D55E00", "#CC79A7"
STYLES = {
    **dict.fromkeys((c.IDEAL_VIEW, FLOOR), (GREY, "x")),
    c.NOMINAL_VIEW: (BLACK, "s"),
    **dict.fromkeys((c.UNCORRECTED, PLAIN_SUM), (RED, "v")),
    c.MAXIMUM: (ORANGE, "<"),
    c.EL6: (GREEN, "^"),
    c.ENSEMBLE: (PINK, "D"),
    **dict.fromkeys((c.NETWORK, c.SUMMED, OURS), (BLUE, "o")),
    **dict.fromkeys((c.NETWORK_FROM_20, c.APART), (SKY, "P")),
}
AXIS_LABELS = {"true_energy": "Energy (GeV)", "theta": "Incidence (degrees)", "phi": "Azimuth, modulo 30 (degrees)"}
DEVIATION = "Deviation from the ideal (%)"
MAX_POINTS = 3000
WIDTH, ROW_HEIGHT = 10.0, 3.4


def grid(n_panels: int, columns: int = 2) -> tuple[Figure, list[Axes]]:
    columns = min(columns, n_panels)
    rows = -(-n_panels // columns)
    width, height = WIDTH if columns > 1 else 0.7 * WIDTH, ROW_HEIGHT * rows + 0.3
    figure = Figure(figsize=(width, height))
    # Fixed margins: a layout engine would draw each figure twice.
    figure.subplots_adjust(0.8 / width, 0.55 / height, 1 - 0.15 / width, 1 - 0.35 / height, 0.26, 0.36)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(n_panels)]


def finish(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_title(title, fontsize="medium")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small", frameon=False, handlelength=1.2)


def _counted(title: str, n_showers: int) -> str:
    return f"{title}: {n_showers:,} showers".removeprefix(": ")


def _present(trial: Trial, methods: Sequence[str]) -> list[str]:
    return [method for method in methods if method in trial.response]


def _along(trial: Trial, column: str) -> np.ndarray:
    return trial.showers[column] if column == "true_energy" else trial.degrees(column)


def _limits(deviations: Sequence[np.ndarray]) -> tuple[float, float]:
    low, high = np.quantile(np.concatenate(deviations), [0.002, 0.998])
    return low - 0.1 * (high - low), high + 0.1 * (high - low)


def histograms(axes: Axes, trial: Trial, methods: Sequence[str], title: str) -> None:
    """The outermost bins also hold what lies beyond them."""
    if len(trial) > 1:
        deviations = {method: 100 * (trial.response[method] - 1) for method in _present(trial, methods)}
        limits = _limits(list(deviations.values()))
        for method, values in deviations.items():
            label = f"{method}: {values.mean():+.1f}; {trial.resolution(method).text(2, 100)}"
            axes.stairs(*np.histogram(values.clip(*limits), 30, limits), color=STYLES[method][0], label=label)
        axes.set_ylim(0, axes.get_ylim()[1] * (1 + 0.13 * len(deviations)))
    finish(axes, _counted(title, len(trial)), DEVIATION, "Showers")


def resolutions(
    axes: Axes, trials: Sequence[Trial], methods: Sequence[str], column: str = "true_energy", title: str = ""
) -> None:
    x = [_along(trial, column).mean() for trial in trials]
    for method in _present(trials[0], methods) if trials else ():
        values, errors = 100 * np.array([trial.resolution(method) for trial in trials]).T
        colour, marker = STYLES[method]
        axes.errorbar(x, values, errors, color=colour, marker=marker, markersize=4, linewidth=0.8, label=method)
    axes.set_ylim(0)
    finish(axes, _counted(title, sum(map(len, trials))), AXIS_LABELS[column], "Resolution (%)")


def deviations(axes: Axes, trial: Trial, methods: Sequence[str], column: str = "true_energy", title: str = "") -> None:
    """Points beyond the axis lie on its edge."""
    values = {method: 100 * (trial.response[method][:MAX_POINTS] - 1) for method in methods}
    limits = _limits(list(values.values())) if len(trial) else (-1, 1)
    for method, y in values.items():
        x = _along(trial, column)[:MAX_POINTS]
        axes.plot(x, y.clip(*limits), ".", color=STYLES[method][0], markersize=3, alpha=0.6, label=method)
    axes.axhline(0, color=BLACK, linewidth=0.6)
    finish(axes, _counted(title, len(trial)), AXIS_LABELS[column], DEVIATION)
