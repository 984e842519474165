"""The processor's counts, cut flow and histograms."""

from typing import Any

import awkward as ak
import hist
import numpy as np

COUNTED = ("photons", "electrons", "conversions", "pi0s")
AXES: dict[str, Any] = {
    "energy": hist.axis.Regular(
        60, 0.1, 1000, name="energy", label="Photon energy (GeV)", transform=hist.axis.transform.log
    ),
    "cos_theta": hist.axis.Regular(50, -1, 1, name="cos_theta", label=r"Photon cos $\theta$"),
    "score": hist.axis.Regular(50, 0, np.nextafter(1, 2), name="score", label="Photon score"),
    "multiplicity": hist.axis.Integer(0, 100, name="multiplicity", label="Photons per event", underflow=False),
    "diphoton_mass": hist.axis.Regular(100, 0, 0.5, name="diphoton_mass", label="Mass of photon pairs (GeV)"),
}
Tally = dict[tuple[str, ...], Any]  # a number or an array of them for each place in the output


def _quantities(photons: ak.Array) -> dict[str, np.ndarray]:
    columns = ("energy", "px", "py", "pz", "score")
    energy, px, py, pz, score = (ak.to_numpy(ak.flatten(photons[name])).astype(float) for name in columns)
    counts = ak.to_numpy(ak.num(photons))
    pairs = ak.combinations(ak.unflatten(np.arange(len(energy)), counts), 2)
    a, b = (ak.to_numpy(ak.flatten(side)) for side in ak.unzip(pairs))
    # From the directions' difference: for hard photons, E^2 - p^2 is mostly rounding.
    chord_squared = sum((unit[a] - unit[b]) ** 2 for unit in (px / energy, py / energy, pz / energy))
    return {
        "energy": energy,
        "cos_theta": pz / energy,
        "score": score,
        "multiplicity": counts,
        "diphoton_mass": np.sqrt(energy[a] * energy[b] * chord_squared),
    }


def tally(result: ak.Array) -> Tally:
    """Plain integers, which are cheap to keep for every chunk."""
    counts: Tally = {("n_events",): len(result)}
    counts |= {(f"n_{name}",): ak.sum(ak.num(result[name])) for name in COUNTED}
    counts |= {("cut_flow", step): ak.sum(result["cut_flow", step]) for step in result["cut_flow"].fields}
    for name, values in _quantities(result["photons"]).items():
        counts["histograms", name] = hist.Hist(AXES[name], storage=hist.storage.Int64()).fill(values).values(flow=True)
    return counts


def report(tallies: list[Tally]) -> dict[str, Any]:
    """The sum of the tallies, as numbers and `hist.Hist`s."""
    out: dict[str, Any] = {"cut_flow": {}, "histograms": {}}
    for key in tallies[0]:
        total: Any = sum(each[key] for each in tallies)
        match key:
            case ("histograms", name):
                out["histograms"][name] = hist.Hist(AXES[name], data=total)
            case ("cut_flow", step):
                out["cut_flow"][step] = int(total)
            case (name,):
                out[name] = int(total)
    return out
