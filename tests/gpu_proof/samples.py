"""The runs that both the proof and a real card must repeat, and what it means for two results to agree."""

from functools import cache
from typing import get_args

import awkward as ak
import numpy as np

import garlic_gpu
from garlic_gpu.config import Preset
from garlic_gpu.io.jagged import Jagged, leaves

PRESETS = get_args(Preset)


@cache
def demo_events():
    return garlic_gpu.read(garlic_gpu.demo_file())


def _cut(events, hits, tracks):
    events = ak.with_field(events, events.hits[:, :hits], "hits")
    return ak.with_field(events, events.tracks[:, :tracks], "tracks")


@cache
def samples():
    """Besides jets, the inputs that leave some array empty."""
    jets = demo_events()[:2]
    return {
        "jets": ak.concatenate([jets[:1], _cut(jets[:1], 0, 0), jets[1:]]),
        "no tracks": _cut(jets[:1], 1000, 0),
        "no hits": _cut(jets, 0, None),
        "one hit": _cut(jets[:1], 1, None),
        "no events": jets[:0],
    }


def reconstruct(events, preset, device, threads=1):
    return garlic_gpu.reconstruct(events, preset, device, threads, hits=True, details=True)


def _columns(result):
    for field in result.fields:
        if field == "file":
            continue
        if result[field].ndim == 1:
            yield from leaves(result[field].layout, len(result), field)
        else:
            rows = Jagged.from_awkward(result[field])
            yield f"{field} (offsets)", rows.offsets
            yield from ((f"{field}.{name}", column) for name, column in rows.columns.items())


def assert_same(result, expected):
    """Every decision is the same. Floats may differ by rounding, since a GPU fuses multiplications and sums."""
    found, wanted = dict(_columns(result)), dict(_columns(expected))
    assert {name: column.dtype for name, column in found.items()} == {n: c.dtype for n, c in wanted.items()}
    for name, column in wanted.items():
        if column.dtype.kind != "f":
            np.testing.assert_array_equal(found[name], column, err_msg=name)
    for name, column in wanted.items():
        np.testing.assert_allclose(found[name], column, rtol=1e-4, atol=1e-4, err_msg=name)
