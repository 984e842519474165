"""The photon table: one row for each event, in Parquet or as a ROOT TTree."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Self

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq
import uproot
from awkward.contents import Content, ListOffsetArray, RecordArray

from garlic_gpu.atomic import atomic_write
from garlic_gpu.display import ResultArray
from garlic_gpu.errors import ConfigError, GarlicError, InputError
from garlic_gpu.io import parquet
from garlic_gpu.io.paths import existing_file, local_path
from garlic_gpu.io.root_stores import decoding, open_root

FORMAT, VERSION = "photon table", 1
SUCCESS = "_SUCCESS.json"
_RESULT = "GarlicResult"
_BUFFER_BYTES = 32 << 20  # small batches are gathered, since each row group or basket has a cost


class _Behaviours(dict):
    def __reduce__(self) -> tuple:
        """vector's table holds lambdas, which would keep a result from being pickled."""
        return _behaviours, ()


@cache
def _behaviours() -> dict:
    import vector.backends.awkward

    return _Behaviours({**vector.backends.awkward.behavior, ("*", _RESULT): ResultArray})


def _named(layout: Content) -> Content:
    if layout.is_record:
        fields = set(layout.fields)
        kind = "Momentum4D" if {"px", "py", "pz", "energy"} <= fields else "Vector3D" if fields == set("xyz") else None
        kind = _RESULT if "photons" in fields and "entry" in fields else kind
        return layout.copy(contents=list(map(_named, layout.contents)), parameters=kind and {"__record__": kind})
    if layout.is_numpy or layout.is_unknown or layout.is_union or layout.parameter("__array__"):
        return layout
    return layout.copy(content=_named(layout.content))


def with_behaviours(result: ak.Array) -> ak.Array:
    """Gives particles vector's 4-momentum methods, and positions its 3-vector methods."""
    return ak.Array(_named(result.layout), behavior=_behaviours(), attrs=result.attrs)


class PhotonTableWriter:
    """Writes results in order. The file appears when the `with` block ends without an error.

    `provenance` is stored at the end, so it can grow until then.
    Write at least one result, even of no events: it gives the table its columns.
    """

    def __init__(self, path: str | os.PathLike[str], provenance: dict[str, Any]) -> None:
        self._path = Path(path)
        if self._path.suffix.lower() not in (".parquet", ".root"):
            raise ConfigError(f"{path}: a photon table's name ends in .parquet or .root")
        self.provenance = provenance
        self._is_root = self._path.suffix.lower() == ".root"
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._output: Any = None

    def __enter__(self) -> Self:
        self._exits = ExitStack()
        self._draft = self._exits.enter_context(atomic_write(self._path))
        return self

    def write(self, result: ak.Array) -> None:
        self._pending.append(parquet.to_table(result))
        self._pending_bytes += self._pending[-1].get_total_buffer_size()
        if self._pending_bytes > _BUFFER_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._pending:
            table = pa.concat_tables(self._pending)
            self._pending, self._pending_bytes = [], 0
            (self._write_root if self._is_root else self._write_parquet)(table)

    def _write_parquet(self, table: pa.Table) -> None:
        if self._output is None:
            # With Arrow's schema stored, readers would not show metadata that is added at the end.
            writer = pq.ParquetWriter(self._draft, table.schema, store_schema=False, **parquet.WRITING)
            self._output = self._exits.enter_context(writer)
        self._output.write_table(table)

    def _write_root(self, table: pa.Table) -> None:
        layout = parquet.from_table(table).layout
        columns = {name: _without_nesting(layout[name]) for name in layout.fields}
        if self._output is None:
            stream = self._exits.enter_context(self._draft.open("w+b"))
            self._file = self._exits.enter_context(uproot.recreate(stream, compression=uproot.ZSTD(1)))
            self._columns = list(_paths(layout))
            types = {name: column.type.content for name, column in columns.items()}
            self._output = self._file.mktree("events", types)
        if len(table):
            self._output.extend(columns)

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is not None:
            self._exits.__exit__(*failure)
            return
        with self._exits:
            self._flush()
            if self._output is None:
                raise GarlicError(f"nothing was written to {self._path}")
            stamp = {**self.provenance, "format": FORMAT, "format_version": VERSION}
            if self._is_root:
                self._file[parquet.STAMP_KEY] = json.dumps({**stamp, "columns": self._columns})
            else:
                self._output.add_key_value_metadata(parquet.stamps(stamp, {"provenance": stamp}))


def _paths(layout: Content, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The fields that lead to each number or string."""
    if not layout.fields:
        yield path
    for name in layout.fields:
        yield from _paths(layout[name], (*path, name))


def _without_nesting(column: Content) -> ak.Array:
    """A TTree has no nested records, so `position.x` becomes `position_x`."""
    if not column.fields:
        return ak.Array(column)
    return ak.zip({"_".join(path): ak.Array(column)[path] for path in _paths(column)})


def _nested(branches: ak.Array, paths: list[list[str]], depth: int = 0) -> Content:
    """Undoes `_without_nesting` for the paths that share their first `depth` fields."""
    if len(paths[0]) == depth:
        return branches["_".join(paths[0])].layout
    names = list(dict.fromkeys(path[depth] for path in paths))
    fields = [_nested(branches, [path for path in paths if path[depth] == name], depth + 1) for name in names]
    if depth and fields[0].is_list:
        return ListOffsetArray(fields[0].offsets, RecordArray([field.content for field in fields], names))
    return RecordArray(fields, names, len(branches))


def _check_stamp(stamp: dict[str, Any], has_photons: bool, path: str) -> None:
    if stamp.get("format", FORMAT) != FORMAT or not has_photons:
        raise InputError(f"{path} is not a photon table; `garlic-gpu reco` makes one")
    parquet.check_version(stamp, VERSION, path)


def _load_parquet(path: str) -> tuple[pa.Table, dict[str, Any]]:
    with parquet.open_parquet(path) as file, decoding(path):
        stamp = parquet.stamp_of(file, path)
        _check_stamp(stamp, "photons" in file.schema_arrow.names, path)
        return file.read(), stamp


def read_provenance(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Of one Parquet table, from its footer alone."""
    name = existing_file(path)
    with parquet.open_parquet(name) as file:
        stamp = parquet.stamp_of(file, name)
    _check_stamp(stamp, "format" in stamp, name)
    return stamp


def _load_root(path: str) -> tuple[ak.Array, dict[str, Any]]:
    with open_root(path) as file, decoding(path):
        stamp = parquet.parse_stamp(str(file[parquet.STAMP_KEY]), path) if parquet.STAMP_KEY in file else {}
        _check_stamp(stamp, "columns" in stamp, path)
        return ak.Array(_nested(file["events"].arrays(), stamp.pop("columns"))), stamp


def _load_folder(folder: Path) -> tuple[ak.Array, dict[str, Any]]:
    if not (folder / SUCCESS).is_file():
        raise InputError(f"{folder} has no {SUCCESS}, so its run did not finish; run the same command again to resume")
    summary = parquet.parse_stamp((folder / SUCCESS).read_bytes(), str(folder / SUCCESS))
    found = sorted(path.name for path in folder.iterdir() if path.suffix == ".parquet")
    parquet.check_version({**summary, "format": "folder of parts"}, VERSION, str(folder))
    names = summary.get("parts", found)
    if missing := [name for name in names if name not in found]:
        raise InputError(f"{folder} lacks its part {missing[0]}; run the same command again to restore it")
    if not names:
        raise InputError(f"{folder} holds no part of a photon table")
    tables, stamps = zip(*(_load_parquet(str(folder / name)) for name in names), strict=True)
    with decoding(str(folder)):
        return parquet.from_table(pa.concat_tables(tables)), stamps[0] | summary.get("provenance", {})


def load_photon_table(path: str | os.PathLike[str]) -> ak.Array:
    """A file or a finished folder that `reco` wrote. Its provenance is in `attrs["provenance"]`."""
    if Path(local_path(path)).is_dir():
        result, stamp = _load_folder(Path(local_path(path)))
    elif os.fspath(path).lower().endswith(".root"):
        result, stamp = _load_root(existing_file(path))
    else:
        table, stamp = _load_parquet(existing_file(path))
        result = parquet.from_table(table)
    return with_behaviours(ak.Array(result, attrs={"provenance": stamp}))
