"""Turns energy deposited in silicon into calibrated hits, for `simulate` and for simulation-only files."""

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.io.events import DEPOSITS, HITS
from garlic_gpu.io.jagged import Jagged

SPEED_OF_LIGHT = 299.792458  # mm/ns


def in_time(detector: Detector, time: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Whether a deposit at this distance from the origin falls in the readout's window."""
    delay = time - distance / SPEED_OF_LIGHT
    return (delay > detector.time_window[0]) & (delay < detector.time_window[1])


def _runs(*keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys starts."""
    changes = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.flatnonzero(np.concatenate([np.ones(min(len(keys[0]), 1), bool), changes]))


def digitise(detector: Detector, steps: Jagged) -> tuple[Jagged, Jagged]:
    """`hits`, in each event by rising `cell`, and `deposits`.

    `steps` has any number of rows for each cell and particle, with columns `cell` (an integer that is unique in the
    event), `x`, `y`, `z` (its centre), `layer`, `in_endcap`, `energy` (GeV in silicon) and `particle` (an index in
    the event, or -1). There is no noise and no smearing, so the result is the same on every run.
    """
    event = steps.events()
    order = np.lexsort((steps["particle"], steps["cell"], event))  # leaves `event` as it is
    cell, particle, energy = steps["cell"][order], steps["particle"][order], steps["energy"][order].astype(np.float64)

    shares = _runs(event, cell, particle)
    event, cell, particle, energy = event[shares], cell[shares], particle[shares], np.add.reduceat(energy, shares)
    cells = _runs(event, cell)
    mips = np.add.reduceat(energy, cells) / detector.deposit_per_mip
    fired = (mips >= detector.threshold) & (mips > 0)

    row = order[shares[cells[fired]]]
    scale = np.array([detector.barrel.gev_per_mip, detector.endcap.gev_per_mip])
    columns = {name: steps[name][row] for name in ("x", "y", "z", "layer")}
    columns["energy"] = mips[fired] * scale[steps["in_endcap"][row].astype(int), columns["layer"]]
    hits = Jagged.from_rows(steps.n_events, event[cells[fired]], columns).typed(HITS)

    hit = np.repeat(np.where(fired, np.cumsum(fired) - 1, -1), np.diff(cells, append=len(shares)))
    known = (hit >= 0) & (particle >= 0) & (energy > 0)
    event, hit, energy = event[known], hit[known], energy[known]
    fraction = energy / np.bincount(hit, energy)[hit]
    columns = {"hit": hit - hits.offsets[event], "particle": particle[known], "fraction": fraction}
    return hits, Jagged.from_rows(steps.n_events, event, columns).typed(DEPOSITS)
