"""Photon tables that were made elsewhere, and which of their rows belongs to which event."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import awkward as ak
import numpy as np

from garlic_gpu.errors import InputError
from garlic_gpu.io import load_photon_table

Table: TypeAlias = str | Path | ak.Array
_AMBIGUOUS = -1
_COLUMNS = {
    "photons": "var * {energy: float64, position: {x: float64, y: float64, z: float64}}",
    "hit_photon": "var * int32",
}


class ComparedTable:
    """Rows are found by `entry`, and by `run` and `event` where the table has them.

    `file` only settles ties, so a table still fits after its inputs have moved.
    """

    def __init__(self, name: str, tables: Table | Iterable[Table]) -> None:
        self._name = name
        parts = [self._checked(table) for table in ([tables] if isinstance(tables, Table) else tables)]
        self._numbers = [key for key in ("entry", "run", "event") if all(key in part.fields for part in parts)]
        self._rows = ak.concatenate([self._scored_columns(part) for part in parts])
        self._taken = np.zeros(len(self._rows), bool)
        self._index: dict[tuple, int] = {}
        keys = (key for part in parts for key in self._keys(part))
        for row, (file, numbers) in enumerate(keys):
            for key in numbers, (file, *numbers):
                self._index[key] = row if key not in self._index else _AMBIGUOUS

    def _checked(self, table: Table) -> ak.Array:
        rows = table if isinstance(table, ak.Array) else load_photon_table(table)
        if missing := [field for field in ("entry", *_COLUMNS) if field not in rows.fields]:
            raise InputError(f"table '{self._name}' lacks {' and '.join(missing)}; make it with `reco --hits`")
        return rows

    def _scored_columns(self, table: ak.Array) -> ak.Array:
        try:
            columns = {name: ak.enforce_type(table[name], kind) for name, kind in _COLUMNS.items()}
        except (ValueError, TypeError):
            raise InputError(
                f"table '{self._name}' needs photons with energy and position.x, y and z, and no missing value"
            ) from None
        photons = columns["photons"]
        if not ak.all((photons.energy > 0) & np.isfinite(photons.energy + sum(ak.unzip(photons.position)))):
            raise InputError(f"table '{self._name}' has a photon without a positive energy and a finite position")
        return ak.Array(columns)

    def _keys(self, rows: ak.Array) -> Iterable[tuple[str, tuple[int, ...]]]:
        files = rows["file"].tolist() if "file" in rows.fields else [""] * len(rows)
        numbers = zip(*(ak.to_numpy(rows[key]).tolist() for key in self._numbers), strict=True)
        return zip(files, numbers, strict=True)

    def rows_for(self, events: ak.Array) -> ak.Array:
        found = []
        for file, numbers in self._keys(events):
            row = self._index.get((file, *numbers), self._index.get(numbers))
            if row is None or row == _AMBIGUOUS or self._taken[row]:
                fault = "no row" if row is None else "no single row of its own"
                raise InputError(
                    f"table '{self._name}' has {fault} for entry {numbers[0]} of {file}; "
                    "compare a table that was made from these inputs"
                )
            self._taken[row] = True
            found.append(row)
        rows = self._rows[np.array(found, np.int64)]
        if not ak.all(ak.num(rows["hit_photon"]) == ak.num(events["hits"])):
            raise InputError(f"table '{self._name}' was made from other hits than those of {events['file'][0]}")
        return rows
