"""What our Parquet tables share: plain Arrow types that any reader opens, and a stamp that names the format."""

import json
from collections.abc import Mapping
from typing import Any

import awkward as ak
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from awkward.contents import Content

from garlic_gpu.errors import InputError
from garlic_gpu.io.paths import is_url

STAMP_KEY = "garlic_gpu"
# awkward restores these as `attrs`, so that `ak.from_parquet` shows the provenance too.
_ATTRS_KEY = "AWKWARD_ATTRS"
# Dictionaries and statistics of measured numbers only cost time.
WRITING: dict[str, Any] = {
    "compression": "zstd",
    "use_dictionary": ["file"],
    "write_statistics": ["entry", "run", "event"],
    "write_page_checksum": True,
}


def _arrow(layout: Content) -> pa.Array:
    """Ten times quicker on small batches than `ak.to_arrow_table`."""
    if layout.is_numpy:
        return pa.array(np.asarray(layout.data))
    if layout.is_record:
        children = [_arrow(layout.content(name)) for name in layout.fields]
        return pa.StructArray.from_arrays(children, fields=list(map(_field, layout.fields, children)))
    if layout.is_list:
        layout = layout.to_ListOffsetArray64(True)
        offsets = np.asarray(layout.offsets.data)
        values = layout.content[: offsets[-1]]
        if layout.parameter("__array__") == "string":
            buffers = pa.py_buffer(offsets), pa.py_buffer(np.ascontiguousarray(values.data))
            return pa.LargeStringArray.from_buffers(layout.length, *buffers)
        items = _arrow(values)
        return pa.LargeListArray.from_arrays(offsets, items, pa.large_list(_field("item", items)))
    if layout.is_indexed and not layout.is_option:
        return _arrow(layout.project())
    return ak.to_arrow(layout, extensionarray=False)


def _field(name: str, values: pa.Array) -> pa.Field:
    return pa.field(name, values.type, nullable=values.null_count > 0)


def to_table(array: ak.Array) -> pa.Table:
    return pa.Table.from_struct_array(_arrow(array.layout))


def stamps(stamp: Mapping[str, Any], attrs: Mapping[str, Any]) -> dict[str, str]:
    """The file's key-value metadata."""
    return {STAMP_KEY: json.dumps(stamp), _ATTRS_KEY: json.dumps(attrs)}


def from_table(table: pa.Table) -> ak.Array:
    return ak.from_arrow(table.replace_schema_metadata(None).combine_chunks())


def open_parquet(path: str) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(fsspec.open(path).open() if is_url(path) else path, page_checksum_verification=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file, or is truncated ({error}); copy or make it again") from None


def stamp_of(file: pq.ParquetFile, path: str) -> dict[str, Any]:
    """Empty for a table that garlic-gpu did not write."""
    return parse_stamp((file.metadata.metadata or {}).get(STAMP_KEY.encode(), "{}"), path)


def attrs_of(file: pq.ParquetFile) -> dict[str, Any]:
    return json.loads((file.metadata.metadata or {}).get(_ATTRS_KEY.encode(), "{}"))


def parse_stamp(text: str | bytes, path: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged: its stamp cannot be read; copy or make it again") from None


def check_version(stamp: Mapping[str, Any], newest: int, path: str) -> None:
    if stamp.get("format_version", 1) not in range(1, newest + 1):
        raise InputError(
            f"{path} is a {stamp.get('format')} of format version {stamp['format_version']}, and this garlic-gpu "
            f"reads up to version {newest}; upgrade garlic-gpu"
        )
