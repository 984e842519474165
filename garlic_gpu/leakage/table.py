"""The layer table: one row per shower, in Parquet or in memory."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from garlic_gpu import __version__
from garlic_gpu.atomic import atomic_write
from garlic_gpu.errors import InputError
from garlic_gpu.leakage.layers import N_LAYERS, ThinLayers

FORMAT_VERSION = 1
STAMP_KEY = b"garlic_gpu"
# Values per row. A barrel's table also has its two struck modules apart, the first one's layers first.
WIDTHS = {
    "layer_energy": N_LAYERS,
    "layer_hits": N_LAYERS,
    **dict.fromkeys(("module_energy", "module_hits", "module_radius"), 2 * N_LAYERS),
}
TRAINING_COLUMNS = ("layer_energy", "theta", "true_energy")
BARREL_COLUMNS = ("phi", "layer_hits", "module_energy", "module_hits", "module_radius")


@dataclass(frozen=True)
class Showers:
    """Checked columns of a layer table."""

    columns: dict[str, np.ndarray]
    layers: ThinLayers | None = None
    """The calorimeter, if the table says."""
    name: str = "the table"
    provenance: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns["theta"])

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, columns={name: values[rows] for name, values in self.columns.items()})


def concatenate(parts: Sequence[Showers]) -> Showers:
    """Rows of tables from one calorimeter."""
    if not parts:
        raise InputError("no layer table was given")
    stated = [part for part in parts if part.layers]
    if other := next((part for part in stated if part.layers != stated[0].layers), None):
        raise InputError(f"{stated[0].name} is from {stated[0].layers}, but {other.name} from {other.layers}")
    names = [name for name in parts[0].columns if all(name in part.columns for part in parts)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in names}
    return Showers(columns, stated[0].layers if stated else None, ", ".join(part.name for part in parts))


def to_arrow(columns: Mapping[str, Any], stamp: Mapping[str, Any]) -> pa.Table:
    def arrow(values: np.ndarray) -> pa.Array:
        flat = pa.array(values.ravel())
        return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])

    stamp = {"format_version": FORMAT_VERSION, "package_version": __version__, **stamp}
    return pa.table({name: arrow(values) for name, values in columns.items()}, metadata={STAMP_KEY: json.dumps(stamp)})


def write_table(path: str | Path, table: pa.Table) -> None:
    with atomic_write(path) as draft:
        pq.write_table(table, draft, compression="zstd", use_dictionary=False)


def write_layer_table(path: str | Path, showers: Showers) -> None:
    layers = showers.layers and showers.layers.model_dump()
    write_table(path, to_arrow(showers.columns, {**showers.provenance, "format": "layer table", "layers": layers}))


def list_tables(tables: Any) -> list[Any]:
    """One table or a list of them, with folders opened and each file once."""
    sources: dict[object, Any] = {}
    for source in tables if isinstance(tables, list | tuple) else [tables]:
        if not isinstance(source, str | Path):
            sources[id(source)] = source
            continue
        path = Path(source).expanduser()
        if not (files := sorted(path.glob("[!.]*.parquet")) if path.is_dir() else [path]):
            raise InputError(f"{source} holds no .parquet file")
        sources |= {file.resolve(): file for file in files}
    return list(sources.values())


def read_layer_table(
    source: Any,
    columns: Collection[str] = TRAINING_COLUMNS,
    optional: Collection[str] = (),
    used_layers: np.ndarray | None = None,
) -> Showers:
    """`source` is a Parquet file, or an Arrow table, DataFrame, awkward array or dict with its columns.

    With `used_layers`, `layer_energy` keeps those layers alone, and the others may hold anything.
    """
    table, name = _open(source, [*columns, *optional])
    stamp = json.loads((table.schema.metadata or {}).get(STAMP_KEY, "{}"))
    if stamp.get("format") != "layer table":
        stamp = {}
    if stamp.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{name} is a layer table of version {stamp['format_version']}; it needs a later garlic-gpu")
    if missing := [column for column in columns if column not in table.column_names]:
        raise InputError(f"{name} has no column {' or '.join(missing)}; a layer table needs {', '.join(columns)}")
    values = {}
    for column in (column for column in (*columns, *optional) if column in table.column_names):
        kept = used_layers if column == "layer_energy" else None
        values[column] = _numbers(table[column], column, name, kept)
        _check_values(values[column], column, name, kept)
    values["theta"] = np.abs(values["theta"])
    layers = stamp.pop("layers", None)
    return Showers(values, layers and ThinLayers.checked(layers, name), name, stamp)


def _open(source: Any, wanted: Sequence[str]) -> tuple[pa.Table, str]:
    if isinstance(source, Showers):
        layers = source.layers and source.layers.model_dump()
        return to_arrow(source.columns, {"format": "layer table", "layers": layers}), source.name
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        if not path.is_file():
            raise InputError(
                f"{source} is a folder; name a layer table" if path.is_dir() else f"{source}: no such file"
            )
        try:
            with pq.ParquetFile(path) as file:
                return file.read([name for name in wanted if name in file.schema_arrow.names]), str(source)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{source} is damaged or is not a Parquet file ({error})") from None
    if isinstance(source, pa.Table):
        return source, "the table"
    try:
        names = source.fields if hasattr(source, "layout") else source.keys()
        return pa.table({name: _as_arrow(source[name]) for name in wanted if name in names}), "the table"
    except (AttributeError, TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"not a layer table: give a Parquet file or columns of one length ({error})") from None


def _as_arrow(column: Any) -> pa.Array:
    if hasattr(column, "layout"):
        import awkward as ak

        return ak.to_arrow(column, extensionarray=False)
    if getattr(column, "ndim", 1) == 2:
        return to_arrow({"": np.asarray(column)}, {})[0]
    return pa.array(column)


def _numbers(column: pa.ChunkedArray, label: str, name: str, kept: np.ndarray | None) -> np.ndarray:
    """Missing values become NaN."""
    width = WIDTHS.get(label)
    parts, first_row = [np.empty((0, width if kept is None else len(kept)) if width else 0, np.float32)], 0
    for chunk in (chunk for chunk in column.chunks if len(chunk)):
        values = chunk.storage if isinstance(chunk, pa.ExtensionArray) else chunk
        if width:
            if not hasattr(values.type, "value_type") or pa.types.is_dictionary(values.type):
                raise InputError(f"{name}: {label} must hold a list of {width} layers in each row, not {values.type}")
            lengths = pc.list_value_length(values).fill_null(0).to_numpy()
            if (wrong := np.flatnonzero(lengths != width)).size:
                raise InputError(
                    f"{name}: {label} has {lengths[wrong[0]]} layers in row {first_row + wrong[0]}, not {width}; "
                    "list every thin layer, with zero for those that were not read"
                )
            values = values.flatten()
            values = values.storage if isinstance(values, pa.ExtensionArray) else values
        if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
            raise InputError(f"{name}: {label} must hold numbers, not {values.type}")
        numbers = values.to_numpy(zero_copy_only=False)
        if width:
            numbers = numbers.reshape(-1, width)
            numbers = numbers if kept is None else numbers.take(kept, axis=1)
        with np.errstate(over="ignore"):
            parts.append(numbers.astype(np.float32, copy=False))
        first_row += len(chunk)
    return np.concatenate(parts)


def _check_values(values: np.ndarray, label: str, name: str, kept: np.ndarray | None) -> None:
    if not values.size:
        return
    least, greatest = values.min(), values.max()
    if not (np.isfinite(least) and np.isfinite(greatest)):
        bad, fault = ~np.isfinite(values), "is not finite"
    elif label == "theta" and max(-least, greatest) >= math.pi / 2:
        bad, fault = np.abs(values) >= math.pi / 2, "must be the angle to the layers' normal in radians, below pi/2"
    elif label == "true_energy" and least <= 0:
        bad, fault = values <= 0, "is negative or zero"
    elif label not in ("theta", "phi") and least < 0:
        bad, fault = values < 0, "is negative"
    else:
        return
    row, *layer = where = np.unravel_index(bad.argmax(), bad.shape)
    in_layer = f", layer {layer[0] if kept is None else kept[layer[0]]}" if layer else ""
    raise InputError(f"{name}: {label} {fault} ({values[where]:g} in row {row}{in_layer}); mend or drop such rows")
