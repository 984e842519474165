"""Refuses hits and tracks that would give plausible but wrong photons. Each check is one pass, or takes a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.io.layers import AGREEMENT, ON_LAYER, layers_of, points_of, sample_of

MAX_HITS = 2_000_000
MAX_TRACKS = 10_000
MAX_HIT_ENERGY = 10_000.0  # GeV
_LENGTH_UNITS = {"cm": 10.0, "m": 1000.0}
_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64)
_BLOCK = 1 << 14  # hits whose keys are made and sorted within the cache


@dataclass(frozen=True)
class Place:
    """Says in a message where some events came from."""

    name: str
    first_entry: int = 0

    def of_row(self, rows: Jagged, row: int, noun: str) -> str:
        event = rows.event_of(row)
        return f"{self.name}, entry {self.first_entry + event}, {noun} {row - rows.offsets[event]}"


def check_limit(counts: np.ndarray, noun: str, place: Place) -> None:
    limit = {"hits": MAX_HITS, "tracks": MAX_TRACKS}[noun]
    if counts.max(initial=0) > limit:
        event = int(counts.argmax())
        raise InputError(
            f"{place.name}, entry {place.first_entry + event} has {counts[event]:,} {noun}; the limit is {limit:,} "
            "in one event. Check that events were not merged into one"
        )


def _check_range(rows: Jagged, name: str, low: float, high: float, fault: Callable[[int, float], str]) -> None:
    values = rows[name]
    if len(values) and not (values.min() >= low and values.max() <= high):  # a NaN fails both
        row = int(np.argmin((values >= low) & (values <= high)))
        raise InputError(fault(row, values[row]))


def check_finite(rows: Jagged, names: tuple[str, ...], noun: str, place: Place) -> None:
    largest = float(np.finfo(np.float32).max)
    for name in names:
        _check_range(
            rows,
            name,
            -largest,
            largest,
            lambda row, value, name=name: (  # type: ignore[misc]
                f"{place.of_row(rows, row, noun)}: {name} is {value}, which is not finite; mend or remove that {noun}"
            ),
        )


def share_on_layers(points: np.ndarray, detector: Detector, tolerance: float = ON_LAYER) -> float:
    return float(np.mean(layers_of(detector).nearest(points)[1] < tolerance))


def length_unit(points: np.ndarray, detector: Detector, tolerance: float = ON_LAYER) -> str | None:
    """The unit other than mm in which the points fit the detector, if there is one."""
    fits = (u for u, mm in _LENGTH_UNITS.items() if share_on_layers(points * mm, detector, tolerance) >= AGREEMENT)
    return next(fits, None)


def unit_advice(unit: str) -> str:
    return f"the hits' positions are in {unit}; multiply them by {_LENGTH_UNITS[unit]:g}, since garlic-gpu works in mm"


def check_geometry(hits: Jagged, detector: Detector, place: Place, tolerance: float = ON_LAYER) -> None:
    if not hits.n_rows:
        return
    points = points_of(hits, sample_of(hits))
    if (share := share_on_layers(points, detector, tolerance)) >= AGREEMENT:
        return
    if unit := length_unit(points, detector, tolerance):
        raise InputError(f"{place.name}: {unit_advice(unit)}")
    raise InputError(
        f"{place.name}: the hits do not fit detector '{detector.name}': {share:.0%} of them lie on its layers. "
        "Name the right one with --detector, or draft its description with `garlic-gpu inspect --describe`"
    )


def check_energies(rows: Jagged, place: Place, noun: str) -> None:
    _check_range(
        rows,
        "energy",
        0,
        float(np.finfo(np.float32).max),
        lambda row, value: (
            f"{place.of_row(rows, row, noun)}: its energy is {value:g}, which is "
            f"{'negative' if np.isfinite(value) else 'not finite'}; mend or remove that {noun}"
        ),
    )


def check_hits(hits: Jagged, detector: Detector, place: Place) -> None:
    """All but the geometry. Columns are float32, and `layer` is in range."""
    if not hits.n_rows:
        return
    check_energies(hits, place, "hit")
    _check_energy_scale(hits, detector, place)
    _check_range(
        hits,
        "energy",
        0,
        MAX_HIT_ENERGY,
        lambda row, value: (
            f"{place.of_row(hits, row, 'hit')}: its energy is {value:g}, and the limit is {MAX_HIT_ENERGY:g} GeV; "
            "energies must be in GeV, not MeV"
        ),
    )
    reach = 2 * layers_of(detector).reach
    for axis in "xyz":
        _check_range(
            hits,
            axis,
            -reach,
            reach,
            lambda row, value: (
                f"{place.of_row(hits, row, 'hit')}: a coordinate is {value:g} mm, far outside detector "
                f"'{detector.name}'; mend or remove that hit"
            ),
        )
    _check_repeats(hits, place)


def _check_energy_scale(hits: Jagged, detector: Detector, place: Place) -> None:
    """In any shower the softest hits are near one MIP, whatever the shower's energy."""
    rows = sample_of(hits)
    mips = np.sort(hits["energy"][rows] / np.array(detector.barrel.gev_per_mip)[hits["layer"][rows]])
    mips = mips[mips > 0]
    if len(mips) < 5:
        return
    soft, hard = mips[len(mips) // 10], mips[-1 - len(mips) // 10]
    if soft > (100 if len(mips) >= 50 else 400):
        raise InputError(
            f"{place.name}: nine hits in ten are above {soft:.0f} MIPs, so the energies seem to be in MeV, or in MIPs; "
            "garlic-gpu needs calibrated energies in GeV"
        )
    if hard < 0.8 * detector.threshold and len(mips) >= 20:
        raise InputError(
            f"{place.name}: nine hits in ten are below {hard:.2g} MIPs, under the threshold of '{detector.name}', so "
            "the energies seem to be deposits in silicon; garlic-gpu needs calibrated energies in GeV"
        )


def _check_repeats(hits: Jagged, place: Place) -> None:
    """A hit that stands twice would count twice. Two unlike hits in one cell, early and late, are real and add up."""
    columns = [hits[name].view(np.uint32) for name in ("x", "y", "z", "energy")]
    counts = hits.counts
    salt = np.arange(hits.n_events, dtype=np.uint64) * np.uint64(0xA0761D6478BD642F)
    edges = np.unique(np.searchsorted(hits.offsets, [*range(0, hits.n_rows, _BLOCK), hits.n_rows])).tolist()
    for first, last in pairwise(edges):
        rows = slice(hits.offsets[first], hits.offsets[last])
        keys = np.repeat(salt[first:last], counts[first:last])
        for column, factor in zip(columns, _ODD, strict=True):
            keys += column[rows]
            keys *= factor
        ordered = np.sort(keys)
        for key in ordered[1:][ordered[1:] == ordered[:-1]][:8]:
            one, other = rows.start + np.flatnonzero(keys == key)[:2]
            if hits.event_of(one) == hits.event_of(other) and all(c[one] == c[other] for c in columns):
                raise InputError(
                    f"{place.of_row(hits, other, 'hit')} is a repeated cell: an earlier hit has the same position and "
                    "energy, which would count twice. Remove the copies, or sum the hits of each cell"
                )
