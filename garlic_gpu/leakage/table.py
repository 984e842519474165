"""The layer table: one row per shower, in Parquet or in memory."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from garlic_gpu import __version__
from garlic_gpu.atomic import atomic_write
from garlic_gpu.errors import InputError
from garlic_gpu.leakage.layers import N_LAYERS, ThinLayers

FORMAT, FORMAT_VERSION = "layer table", 1
BATCH_ROWS = 8192  # small enough to stay in the cache while the unread layers are dropped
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


def _stamped(showers: Showers) -> pa.Table:
    layers = showers.layers and showers.layers.model_dump()
    return to_arrow(showers.columns, {**showers.provenance, "format": FORMAT, "layers": layers})


def write_layer_table(path: str | Path, showers: Showers) -> None:
    write_table(path, _stamped(showers))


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
    with _open(source, [*columns, *optional]) as (schema, n_rows, batches, name):
        stamp = _stamp(schema, name)
        if missing := [column for column in columns if column not in schema.names]:
            raise InputError(f"{name} has no column {' or '.join(missing)}; a layer table needs {', '.join(columns)}")
        kept = {label: used_layers if label == "layer_energy" else None for label in (*columns, *optional)}
        kept = {label: layers for label, layers in kept.items() if label in schema.names}
        values = {label: np.empty((n_rows, *_row_shape(label, layers)), np.float32) for label, layers in kept.items()}
        row = 0
        for batch in batches:
            for label, layers in kept.items():
                with np.errstate(over="ignore"):
                    values[label][row : row + len(batch)] = _numbers(batch[label], label, name, layers, row)
            row += len(batch)
    for label, layers in kept.items():
        _check_values(values[label], label, name, layers)
    values["theta"] = np.abs(values["theta"])
    calorimeter = stamp.pop("layers", None)
    return Showers(values, calorimeter and ThinLayers.checked(calorimeter, name), name, stamp)


def _row_shape(label: str, kept: np.ndarray | None) -> tuple[int, ...]:
    if label not in WIDTHS:
        return ()
    return (WIDTHS[label] if kept is None else len(kept),)


def _stamp(schema: pa.Schema, name: str) -> dict[str, Any]:
    """Empty for a table that garlic-gpu did not write."""
    try:
        stamp = dict(json.loads((schema.metadata or {}).get(STAMP_KEY, "{}")))
    except (ValueError, TypeError):
        raise InputError(f"{name} is damaged: its stamp is not JSON; copy or make it again") from None
    if stamp.get("format", FORMAT) != FORMAT:
        raise InputError(f"{name} is a {stamp['format']}, not a layer table")
    if stamp.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"{name} is a layer table of version {stamp['format_version']}; it needs a later garlic-gpu")
    return stamp


@contextmanager
def _open(source: Any, wanted: Sequence[str]) -> Iterator[tuple[pa.Schema, int, Iterable[pa.RecordBatch], str]]:
    """The schema, the number of rows, the rows and a name for messages."""
    if not isinstance(source, str | Path):
        table = _in_memory(source, wanted)
        name = source.name if isinstance(source, Showers) else "the table"
        yield table.schema, len(table), table.to_batches(BATCH_ROWS), name
        return
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{source} is a folder; name a layer table" if path.is_dir() else f"{source}: no such file")
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            present = [name for name in wanted if name in file.schema_arrow.names]
            yield file.schema_arrow, file.metadata.num_rows, file.iter_batches(BATCH_ROWS, None, present), str(source)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is damaged or is not a Parquet file ({error})") from None


def _in_memory(source: Any, wanted: Sequence[str]) -> pa.Table:
    if isinstance(source, Showers):
        return _stamped(source)
    if isinstance(source, pa.Table):
        return source
    try:
        names = source.fields if hasattr(source, "layout") else source.keys()
        return pa.table({name: _as_arrow(source[name]) for name in wanted if name in names})
    except (AttributeError, TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"not a layer table: give a Parquet file or columns of one length ({error})") from None


def _as_arrow(column: Any) -> pa.Array:
    if hasattr(column, "layout"):
        import awkward as ak

        return ak.to_arrow(column, extensionarray=False)
    if getattr(column, "ndim", 1) == 2:
        return to_arrow({"": np.asarray(column)}, {})[0]
    return pa.array(column)


def _plain(values: pa.Array) -> pa.Array:
    """Without the extension type in which awkward wraps what it saves."""
    return values.storage if isinstance(values, pa.ExtensionArray) else values


def _numbers(column: pa.Array, label: str, name: str, kept: np.ndarray | None, first_row: int) -> np.ndarray:
    """Missing values become NaN."""
    values, width = _plain(column), WIDTHS.get(label)
    if width:
        if not isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            raise InputError(f"{name}: {label} must hold a list of {width} layers in each row, not {values.type}")
        lengths = values.value_lengths().fill_null(0).to_numpy()
        if (wrong := np.flatnonzero(lengths != width)).size:
            raise InputError(
                f"{name}: {label} has {lengths[wrong[0]]} layers in row {first_row + wrong[0]}, not {width}; "
                "list every thin layer, with zero for those that were not read"
            )
        values = _plain(values.flatten())
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        raise InputError(f"{name}: {label} must hold numbers, not {values.type}")
    numbers = values.to_numpy(zero_copy_only=False)
    if not width:
        return numbers
    return numbers.reshape(-1, width) if kept is None else numbers.reshape(-1, width).take(kept, axis=1)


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
