"""The hit table: Events in Parquet, with their detector's description."""

import os
from collections.abc import Iterable
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from garlic_gpu import __version__
from garlic_gpu.atomic import atomic_write
from garlic_gpu.detector.description import Detector, load_detector
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.io import parquet
from garlic_gpu.io.arrays import complete
from garlic_gpu.io.checks import Place, check_limit
from garlic_gpu.io.events import detector_of, track_origin
from garlic_gpu.io.jagged import offsets_of
from garlic_gpu.io.root_stores import decoding
from garlic_gpu.io.source import Source

FORMAT, VERSION = "hit table", 1
HITS_PER_GROUP = 500_000  # a row group is the least that can be read
TRUTH = ("particles", "deposits")


def write_hit_table(
    path: str | os.PathLike[str],
    events: ak.Array,
    detector: Detector | str | Path | None = None,
    *,
    tracks: str | None = None,
    provenance: dict | None = None,
) -> None:
    """`tracks` records where the tracks came from, if the events don't say; `provenance` is any JSON."""
    if (detector := detector or detector_of(events)) is None:
        raise InputError("these events do not say which detector they come from; pass `detector`")
    detector = load_detector(detector)
    has_tracks = "tracks" in events.fields
    asked = "file" if has_tracks else tracks or "file"
    events = complete(events, detector, asked, Place("the events"), origin=tracks)
    stamp = {
        "format": FORMAT,
        "format_version": VERSION,
        "package_version": __version__,
        "detector": detector.model_dump(mode="json"),
        "tracks": track_origin(events),
        "provenance": provenance or {},
    }
    table = parquet.to_table(events)
    schema = table.schema.with_metadata(parquet.stamps(stamp, dict(events.attrs)))
    with atomic_write(Path(path)) as draft, pq.ParquetWriter(draft, schema, **parquet.WRITING) as writer:
        for start, stop in _groups(ak.num(events.hits).to_numpy()):
            writer.write_table(table[start:stop])


def _groups(counts: np.ndarray) -> Iterable[tuple[int, int]]:
    starts = np.unique(offsets_of(counts)[:-1] // HITS_PER_GROUP, return_index=True)[1].tolist()
    return zip(starts, [*starts[1:], len(counts)], strict=False)


class HitTableSource(Source):
    def __init__(self, path: str, detector: Detector | None, tracks: str) -> None:
        self.name, self._asked = path, tracks
        self._file = parquet.open_parquet(path)
        self.stamp = parquet.stamp_of(self._file, path)
        self.columns = self._file.schema_arrow.names
        if "hits" not in self.columns:
            what = f"a {self.stamp['format']}" if "format" in self.stamp else "a table without a column `hits`"
            raise InputError(f"{path} is {what}, not a hit table; give an EDM4hep file or a hit table")
        parquet.check_version(self.stamp, VERSION, path)
        with decoding(path):  # what `read` gave keeps its attrs when a user saves it with ak.to_parquet
            saved = ak.Array([], attrs=parquet.attrs_of(self._file))
            self.detector = detector or self._own_detector(saved)
        self._stored_tracks = self.stamp.get("tracks") or track_origin(saved)
        self.tracks = self._stored_tracks if tracks == "file" else tracks
        layout = self._file.metadata
        self._edges = offsets_of(np.array([layout.row_group(i).num_rows for i in range(layout.num_row_groups)], int))
        self.n_events = int(self._edges[-1])
        self._last_group: tuple[int, list[str], pa.Table] | None = None

    def _own_detector(self, saved: ak.Array) -> Detector:
        if "detector" in self.stamp:
            try:
                return Detector.checked(self.stamp["detector"], f"the detector in {self.name}")
            except ConfigError as error:
                raise InputError(str(error)) from None
        if (detector := detector_of(saved)) is None:
            raise InputError(f"{self.name} does not say which detector it comes from; name it with --detector")
        return detector

    def hit_counts(self) -> np.ndarray:
        paths = [column.path for column in self._file.schema if column.path.startswith("hits.")]
        cheapest = next((path for path in paths if path.endswith(".layer")), paths[0])
        counts = [np.zeros(0, np.int64)]
        with decoding(self.name):
            for group in range(len(self._edges) - 1):
                column = self._file.read_row_group(group, [cheapest], use_threads=False).column(0)
                lists = column.flatten()[0] if pa.types.is_struct(column.type) else column
                counts.append(pc.list_value_length(lists).fill_null(0).to_numpy())
        check_limit(np.concatenate(counts), "hits", Place(self.name))
        return np.concatenate(counts)

    def _group(self, group: int, columns: list[str]) -> pa.Table:
        last = self._last_group
        if last is None or last[:2] != (group, columns):
            last = self._last_group = group, columns, self._file.read_row_group(group, columns, use_threads=False)
        return last[2]

    def _read(self, start: int, stop: int, truth: bool) -> ak.Array:
        if truth and not all(name in self.columns for name in TRUTH):
            raise InputError(f"{self.name} has no truth; `reco` can do without, but `train` and `evaluate` cannot")
        remake_tracks = self._asked == "truth" and self._stored_tracks != "truth"
        wanted = ("run", "event", "gap_filled", "hits", "tracks", *(TRUTH if truth or remake_tracks else ()))
        columns = [name for name in wanted if name in self.columns]
        with decoding(self.name):
            groups = np.flatnonzero((self._edges[:-1] < stop) & (self._edges[1:] > start)).tolist()
            pieces = [self._group(g, columns)[max(start - self._edges[g], 0) : stop - self._edges[g]] for g in groups]
            table = pa.concat_tables(pieces) if pieces else self._file.schema_arrow.empty_table().select(columns)
            array = parquet.from_table(table)
        asked = "file" if self._asked == "truth" and not remake_tracks else self._asked
        events = complete(array, self.detector, asked, Place(self.name, start), file=self.name, origin=self.tracks)
        if truth and "deposits" not in events.fields:
            raise InputError(f"{self.name}: its `deposits` are incomplete, or refer to hits or particles that it lacks")
        return events if truth or not remake_tracks else events[[name for name in events.fields if name not in TRUTH]]

    def close(self) -> None:
        self._file.close(force=True)
