"""The report's sections that have no counterpart in the paper: samples, our regressor and the scan of designs."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from garlic_gpu.plots.page import Page
from garlic_gpu.study.designs import FLOOR, OURS, PLAIN_SUM, WITHIN_ERROR, DesignResult
from garlic_gpu.study.figures import nearest
from garlic_gpu.study.panels import STYLES, finish, grid, resolutions
from garlic_gpu.study.samples import Samples
from garlic_gpu.study.trial import Measured, Trial, resolution_ratio

SCAN_ENERGIES = 50, 250


def _span(values: np.ndarray) -> str:
    return " to ".join(dict.fromkeys(f"{end:.0f}" for end in (values.min(), values.max()))) if len(values) else ""


def describe_samples(page: Page, samples: Samples) -> None:
    page.heading("Showers")
    rows = [
        [
            Path(name).name,
            table.layers,
            f"{len(table):,}",
            _span(table["true_energy"]),
            _span(np.degrees(table["theta"])),
        ]
        for name, table in samples.sizes
    ]
    page.table(["Table", "Calorimeter", "Showers", "GeV", "Degrees"], rows, text_columns=2)


def _regressor_row(trial: Trial) -> list[str]:
    share = float(trial.response[WITHIN_ERROR].mean())
    return [
        _span(trial.showers["true_energy"]),
        _span(trial.degrees("theta")),
        f"{len(trial):,}",
        trial.bias(OURS).text(2, 100, "+"),
        *(trial.resolution(method).text(2, 100) for method in (PLAIN_SUM, OURS, FLOOR)),
        resolution_ratio([trial], OURS, FLOOR).text(3),
        Measured(share, math.sqrt(share * (1 - share) / len(trial))).text(0, 100),
    ]


def describe_regressor(page: Page, result: DesignResult) -> None:
    page.heading(f"Our regressor for {result.design}")
    trials = [result.fixed[key] for key in sorted(result.fixed, key=lambda key: key[::-1])]
    trials += [part for trial in result.angles.values() for part in trial.binned("theta")]
    if not (result.model and trials):
        page.text("This needs a wide spectrum of energies to train on, and showers of fixed energy to test on.")
        return
    card = result.model.card
    page.text(
        f"{'The shipped model' if result.model.sha256 else 'A new model'}, trained on {card.n_showers:,} showers of "
        f"random energy and valid for {card.validity}, is tested on fixed energies. The plain sum counts "
        f"each thick layer twice. The floor is that sum for {result.design.floor}, the same sampling to the end."
    )
    header = ["GeV", "Degrees", "Showers", "Bias", "Plain sum", "Regressor", "Floor", "Over floor", "Within error"]
    page.table(header, map(_regressor_row, trials), "Bias, three resolutions and the share within its error, in %.", 0)
    if normal := [trial for (_, theta), trial in result.fixed.items() if theta == 0]:
        figure, [axes] = grid(1)
        resolutions(axes, normal, (FLOOR, PLAIN_SUM, OURS))
        page.figure(figure, "Resolution at normal incidence.")


def describe_scan(page: Page, scan: Sequence[DesignResult], silicon_share: float) -> None:
    page.heading("Resolution against cost")
    energies = nearest([energy for energy, theta in scan[0].fixed if theta == 0], SCAN_ENERGIES)
    if not energies:
        page.text("This needs showers of fixed energy at normal incidence.")
        return
    page.text(
        f"Cost counts materials alone, relative to 20+10. Silicon is assumed to be {silicon_share:.0%} of its "
        "cost and to grow with the layers read; tungsten, the rest, grows with the depth. 16+8 has a fifth less of "
        "both, whatever the share; the paper puts its saving at 21%."
    )
    scan = sorted(scan, key=lambda result: result.design.cost(silicon_share))
    costs = [result.design.cost(silicon_share) for result in scan]
    methods = [PLAIN_SUM, OURS] if all(result.model for result in scan) else [PLAIN_SUM]
    figure, panels = grid(len(energies))
    columns = {}
    for axes, energy in zip(panels, energies, strict=True):
        for method in methods:
            found = [result.fixed[energy, 0].resolution(method) for result in scan]
            columns[f"{energy:g} GeV, {method}"] = [each.text(2, 100) for each in found]
            values, errors = 100 * np.array(found).T
            colour, marker = STYLES[method]
            axes.errorbar(costs, values, errors, color=colour, marker=marker, markersize=4, linestyle="", label=method)
        for result, cost, lowest in zip(scan, costs, values - errors, strict=True):
            place = {"xytext": (0, -3), "textcoords": "offset points", "ha": "center", "va": "top"}
            axes.annotate(str(result.design), (cost, lowest), rotation=90, fontsize="x-small", **place)  # type: ignore[arg-type]
        axes.set_ylim(0)
        title = f"{energy:g} GeV ({len(scan[0].fixed[energy, 0]):,} showers)"
        finish(axes, title, "Cost of materials, relative to 20+10", "Resolution (%)")
    page.figure(figure, "Each design without and with our regressor, at normal incidence, on the same showers.")
    rows = zip((result.design for result in scan), (f"{cost:.2f}" for cost in costs), *columns.values(), strict=True)
    page.table(["Design", "Cost", *columns], rows, "Resolution in %.")
