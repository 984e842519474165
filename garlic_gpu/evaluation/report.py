"""The report's tables, and the order and captions of its figures."""

import json
from typing import Any

import awkward as ak

from garlic_gpu.evaluation.losses import DESTINATIONS, FATES
from garlic_gpu.evaluation.metrics import DEFINITIONS
from garlic_gpu.plots.page import Page

Metrics = dict[str, Any]
UNKNOWN = "\N{EN DASH}"


def _with_error(value: float | None, error: float | None, digits: int = 1) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.{digits}f}" if error is None else f"{value:.{digits}f} ± {error:.{digits}f}"


def _estimate(figures: Metrics, name: str) -> str:
    return _with_error(figures[name], figures[f"{name}_error"])


def _columns(metrics: Metrics) -> list[tuple[str, Metrics]]:
    return [(f"garlic-gpu {metrics['provenance']['config']['preset']}", metrics), *metrics["compare"].items()]


def summary_table(metrics: Metrics) -> tuple[list[str], list[list[str]]]:
    names, columns = zip(*_columns(metrics), strict=True)
    rows = [[row, *(_with_error(column[row], column["errors"][row]) for column in columns)] for row in DEFINITIONS]
    return ["Figure", *names], rows


def _add_losses(page: Page, losses: Metrics) -> None:
    for key, title, meanings, unit, digits in (
        ("photons", "Fate of true photons above 0.5 GeV", FATES, "Photons", 0),
        ("energy_gev", "Where their deposit ends up", DESTINATIONS, "GeV", 1),
    ):
        amounts, total = losses[key], sum(losses[key].values())
        rows = [
            [meaning, f"{amounts[name]:.{digits}f}", f"{100 * amounts[name] / total:.1f}" if total else UNKNOWN]
            for name, meaning in meanings.items()
        ]
        page.table([title, unit, "%"], rows)


def _add_pi0s(page: Page, columns: list[tuple[str, Metrics]], fit: Metrics) -> None:
    peaks = [(name, column["pi0_mass"]) for name, column in columns]
    page.table(
        ["Table", "True pairs", "Peak (MeV)", "Off the π⁰ mass (%)", "Width (MeV)"],
        [
            [
                name,
                peak["pairs"],
                _estimate(peak, "peak_mev"),
                _with_error(peak["peak_shift"], None),
                _estimate(peak, "width_mev"),
            ]
            for name, peak in peaks
        ],
        "Median and RMS90 of the mass of true pairs: two clusters that resolve the two true photons of one π⁰.",
    )
    page.table(
        ["Mass fit", ""],
        [
            ["π⁰ candidates", fit["candidates"]],
            ["Candidates that are true pairs (%)", _estimate(fit, "purity")],
            ["True pairs that are candidates (%)", _estimate(fit, "efficiency")],
            [
                "RMS90 of true candidates' relative energy error: sum of the two photons (%)",
                _estimate(fit, "resolution_summed"),
            ],
            ["The same after the fit (%)", _estimate(fit, "resolution_fitted")],
        ],
    )


def full_report(metrics: Metrics, matches: ak.Array, compared: dict[str, ak.Array]) -> Page:
    from garlic_gpu.evaluation import figures  # Matplotlib is needed only here

    columns, provenance = _columns(metrics), metrics["provenance"]
    series = [
        figures.Series(name, column["curves"], rows)
        for (name, column), rows in zip(columns, [matches, *compared.values()], strict=True)
    ]
    page = Page(
        "Photon reconstruction against truth",
        f"{columns[0][0]} on detector {provenance['detector']['name']}: {metrics['events']:,} events, "
        f"{metrics['true_photons']:,} true photons above 0.5 GeV",
    )
    page.heading("Summary")
    page.text("A true photon is a generated one that reaches the ECAL unconverted.")
    header, rows = summary_table(metrics)
    page.table(
        [header[0], "Meaning", *header[1:]],
        [[name, DEFINITIONS[name], *cells] for name, *cells in rows],
        "Errors are from resampling events. Missed and charged energy trade against each other: read them as a pair.",
        text_columns=2,
    )
    page.heading("Losses")
    page.text(
        "Each photon is counted once, under the first fate that fits. A candidate is a cluster before the score cut."
    )
    _add_losses(page, metrics["losses"])

    page.heading("Identification")
    page.text("Figures 1 to 6 follow those of the GARLIC paper.")
    page.figure(
        figures.observables(matches),
        "Figure 1. Observables of candidates of 1 to 3 GeV that a photon or a charged pion leads.",
    )
    page.figure(
        figures.scores(matches),
        "Figure 2. Score of candidates of 1 to 3 GeV, farther and nearer than 100 mm from a track.",
    )
    page.heading("Efficiency")
    page.figure(
        figures.efficiency(series),
        "Figure 3. True photons with a cluster within 0.01 rad. They are above 0.5 GeV and over 40 mm from tracks, "
        "except in the plots of those quantities. Grey shows how they are distributed.",
    )
    page.heading("Purity")
    page.figure(
        figures.purity(series),
        "Figure 4. The particle that gave most to each selected cluster; against angle, for clusters above 1 GeV. "
        f"The lower plots break down the other clusters of {columns[0][0]}.",
    )
    page.figure(
        figures.charged_energy(series),
        "Figure 5. Selected energy that charged hadrons deposited, per event. The last bin holds the overflow.",
    )
    page.heading("Energy")
    page.figure(
        figures.event_energy(series),
        "Figure 6. Reconstructed against generated photon energy per event. Generated photons count if they head "
        "for the ECAL, converted or not. The outer bins hold the overflow.",
    )
    page.figure(
        figures.response(series),
        "Figure 7. Response and resolution of resolved photons; against angle, of those above 0.5 GeV. "
        "Bins with fewer than ten photons are left out.",
    )
    page.heading("Separation")
    page.figure(
        figures.separation(series),
        "Figure 8. Left: pairs of true photons above 0.5 GeV of which both are resolved. Right: each true photon.",
    )
    page.heading("Neutral pions")
    page.figure(
        figures.pi0s(series),
        "Figure 9. The mass of all pairs of clusters and of true pairs, and what the mass fit does to the energy "
        f"of the true π⁰ candidates of {columns[0][0]}.",
    )
    _add_pi0s(page, columns, metrics["pi0_fit"])
    page.heading("Provenance")
    page.details(f"Input files: {len(metrics['inputs'])}", "\n".join(metrics["inputs"]))
    page.details("Version, settings, detector and model", json.dumps(provenance, indent=1))
    return page
