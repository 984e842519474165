"""Lists of records as flat NumPy columns with offsets, which cost far less per call than awkward's operations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import awkward as ak
import numpy as np
from awkward.contents import Content, ListOffsetArray, NumpyArray, RecordArray
from numpy.typing import DTypeLike


def offsets_of(counts: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges `starts[i] : starts[i] + counts[i]`, end to end."""
    offsets = offsets_of(counts)
    index = np.repeat(starts - offsets[:-1], counts)
    index += np.arange(offsets[-1])
    return index


@dataclass(frozen=True)
class Jagged:
    """Rows `offsets[i] : offsets[i + 1]` belong to event i. Nested fields have dotted names, such as `vertex.x`."""

    offsets: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def empty(cls, n_events: int, dtypes: Mapping[str, DTypeLike]) -> "Jagged":
        return cls(np.zeros(n_events + 1, np.int64), {name: np.empty(0, dtype) for name, dtype in dtypes.items()})

    @classmethod
    def from_rows(cls, n_events: int, event: np.ndarray, columns: dict[str, np.ndarray]) -> "Jagged":
        """From rows that are in the order of their events."""
        return cls(np.searchsorted(event, np.arange(n_events + 1)), columns)

    @classmethod
    def from_awkward(cls, lists: ak.Array | Content) -> "Jagged":
        """Shares the buffers of packed lists. A list of numbers gets one column, named ''."""
        layout = lists.layout if isinstance(lists, ak.Array) else lists
        if not layout.is_list:
            layout = _plain(layout).to_packed()
        layout = layout.to_ListOffsetArray64(True)
        offsets = np.asarray(layout.offsets.data)
        return cls(offsets, dict(leaves(layout.content, int(offsets[-1]))))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @property
    def n_events(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_rows(self) -> int:
        return int(self.offsets[-1])

    @property
    def counts(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def events(self) -> np.ndarray:
        """The event of each row."""
        return np.repeat(np.arange(self.n_events), self.counts)

    def vectors(self, prefix: str = "") -> np.ndarray:
        """The columns `<prefix>x`, y and z side by side, as float64."""
        return np.stack([self[prefix + axis] for axis in "xyz"], axis=1, dtype=float)

    def event_of(self, row: int) -> int:
        return int(np.searchsorted(self.offsets, row, "right")) - 1

    def holds(self, event: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Whether each index, counted within its event, names a row."""
        return (index >= 0) & (index < self.counts[event])

    def select(self, keep: np.ndarray) -> "Jagged":
        return Jagged(offsets_of(keep)[self.offsets], {name: column[keep] for name, column in self.columns.items()})

    def typed(self, dtypes: Mapping[str, DTypeLike]) -> "Jagged":
        """The named columns alone, contiguous and in the given types."""
        return Jagged(self.offsets, {name: np.ascontiguousarray(self[name], dtype) for name, dtype in dtypes.items()})

    def layout(self) -> ListOffsetArray:
        return ListOffsetArray(ak.index.Index64(self.offsets), _records(self.columns, self.n_rows))


def _plain(content: Content) -> Content:
    """Without the index of a selection, or the mask of a type that allows None."""
    while content.is_indexed or content.is_option:
        whole, content = content.length, content.project()
        if content.length != whole:
            raise ValueError("has missing values (None); remove them with ak.drop_none")
    return content


def leaves(content: Content, length: int, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The numeric fields of records, by dotted name."""
    content = _plain(content if content.length == length else content[:length])
    if content.is_record:
        for field, child in zip(content.fields, content.contents, strict=True):
            yield from leaves(child, length, f"{name}.{field}" if name else field)
    elif content.is_numpy and content.dtype.kind in "biuf" and not content.inner_shape:
        yield name, np.asarray(content.data)
    elif content.is_unknown:
        yield name, np.empty(0)


def _records(columns: Mapping[str, np.ndarray], length: int) -> RecordArray:
    fields: dict[str, Content] = {}
    for name, column in columns.items():
        head, dot, _ = name.partition(".")
        if not dot:
            fields[name] = NumpyArray(column)
        elif head not in fields:
            inner = {key.removeprefix(head + dot): columns[key] for key in columns if key.startswith(head + dot)}
            fields[head] = _records(inner, length)
    return RecordArray(list(fields.values()), list(fields), length)


def starts_in_merged(parts: Sequence[Jagged]) -> list[np.ndarray]:
    """For each part and event, how many rows `merge` puts before the part's in that event."""
    starts = [np.zeros(parts[0].n_events, np.int64)]
    for part in parts[:-1]:
        starts.append(starts[-1] + part.counts)
    return starts


def merge(parts: Sequence[Jagged], dtypes: Mapping[str, DTypeLike]) -> Jagged:
    """In each event, the rows of the first part, then those of the second, and so on."""
    filled = [part for part in parts if part.n_rows] or parts[:1]
    if len(filled) == 1:
        return filled[0].typed(dtypes)
    offsets = np.sum([part.offsets for part in filled], axis=0)
    columns = {name: np.empty(offsets[-1], dtype) for name, dtype in dtypes.items()}
    for part, start in zip(filled, starts_in_merged(filled), strict=True):
        place = ranges(offsets[:-1] + start, part.counts)
        for name, column in columns.items():
            column[place] = part[name].astype(column.dtype, copy=False)
    return Jagged(offsets, columns)
