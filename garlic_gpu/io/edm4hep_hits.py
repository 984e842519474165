"""ECAL hits from EDM4hep collections."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io.cell_id import parse_encoding
from garlic_gpu.io.checks import Place, check_finite, check_geometry
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.io.layers import layers_of
from garlic_gpu.io.references import read_floats
from garlic_gpu.io.store import XYZ, Store, vector


def read_cells(store: Store, name: str, detector: Detector, start: int, stop: int) -> Jagged:
    """One collection's x, y, z, energy and layer."""
    hits = read_floats(store, name, {**vector("position"), "energy": "energy"}, start, stop)
    place = Place(f"{store.name}, {name}", start)
    check_finite(hits, XYZ, "hit", place)
    layers, layer = layers_of(detector), None
    if hits.n_rows:
        said = (numbers for numbers in layer_numbers(store, name, start, stop) if len(numbers) == hits.n_rows)
        tried = (layers.numbered_from_zero(hits, numbers) for numbers in said)
        layer = next((layer for layer in tried if layer is not None), None)
    if layer is None:
        if name not in detector.collections.optional_hits:
            check_geometry(hits, detector, place)
        layer = layers.from_positions(hits)
    return Jagged(hits.offsets, {**hits.columns, "layer": layer})


def layer_numbers(store: Store, name: str, start: int, stop: int) -> Iterator[np.ndarray]:
    """What the file says that the layers are, the cheapest to read first."""
    members = store.members(name)
    if "type" in members:
        yield store.read(name, {"type": "type"}, start, stop)["type"] // 10000
    if "cellID" in members and name in store.metadata.encodings:
        fields = {}
        with suppress(InputError):  # the positions give the layers all the same
            fields = parse_encoding(store.metadata.encodings[name])
        for key in ("layer", "K-1"):  # the second is Mokka's name
            if key in fields:
                yield fields[key].decode(store.read(name, {"id": "cellID"}, start, stop)["id"])
