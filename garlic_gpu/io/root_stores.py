"""Opens a ROOT file as a Store."""

import queue
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import uproot
from uproot.models.TBasket import Model_TBasket

from garlic_gpu.errors import GarlicError, InputError
from garlic_gpu.io.jagged import Jagged, offsets_of
from garlic_gpu.io.metadata import FileMetadata
from garlic_gpu.io.paths import is_url
from garlic_gpu.io.store import Store

LCIO_MARK = bytes.fromhex("abadcafe")  # in the head of every SIO record


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Damaged bytes surface as nearly any exception, from uproot or from the decompressors."""
    try:
        yield
    except (GarlicError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:160]
        raise InputError(
            f"{name} is damaged or cannot be read ({type(error).__name__}: {detail}); copy or make it again"
        ) from error


def _check_head(path: str) -> None:
    with Path(path).open("rb") as file:
        head = file.read(8)
    if not head:
        raise InputError(f"{path} is empty; copy or make it again")
    if head[4:] == LCIO_MARK:
        raise InputError(f"{path} is an LCIO file; convert it to EDM4hep with lcio2edm4hep, from k4EDM4hep2LcioConv")
    if head[:4] != b"root":
        raise InputError(f"{path} is not a ROOT file; give an EDM4hep file or a hit table (.parquet)")


def open_root(path: str) -> uproot.ReadOnlyDirectory:
    """The top directory of a file that is whole."""
    if not is_url(path):
        _check_head(path)
    elif path.lower().endswith(".slcio"):
        raise InputError(f"{path} is an LCIO file; convert it to EDM4hep with lcio2edm4hep, from k4EDM4hep2LcioConv")
    with decoding(path), ExitStack() as on_failure:
        try:
            # Unlike uproot.open, this does not take a colon in the name for the start of an object's name.
            handler = {} if is_url(path) else {"handler": uproot.MemmapSource}
            file = uproot.ReadOnlyFile(path, array_cache=None, **handler)
        except (OSError, ImportError) as error:
            if not is_url(path):
                raise
            raise InputError(f"{path} cannot be opened ({type(error).__name__}: {error}); check the address") from None
        on_failure.callback(file.close)
        if not is_url(path) and (size := Path(path).stat().st_size) < file.fEND:
            raise InputError(f"{path} is truncated: it has {size:,} of its {file.fEND:,} bytes; copy it again")
        directory = file.root_directory
        on_failure.pop_all()
        return directory


def open_store(path: str) -> Store:
    directory = open_root(path)
    with decoding(path), ExitStack() as on_failure:
        on_failure.callback(directory.close)
        held = directory.classnames(recursive=False, cycle=False)
        kind = held.get("events")
        if kind == "ROOT::Experimental::RNTuple":
            raise InputError(
                f"{path} holds a pre-release RNTuple, a format that uproot cannot read; "
                "write it again as a TTree, or with ROOT 6.34 or later"
            )
        if kind not in ("TTree", "ROOT::RNTuple"):
            raise InputError(
                f"{path} has no tree 'events' (it holds {', '.join(list(held)[:8]) or 'nothing'}), so it is not "
                "EDM4hep, or the job that wrote it did not finish"
            )
        store = (TreeStore if kind == "TTree" else NTupleStore)(path, directory)
        on_failure.pop_all()
        return store


class _FileStore(Store):
    def __init__(self, name: str, directory: uproot.ReadOnlyDirectory) -> None:
        self.name = name
        self._directory = directory
        self._events = directory["events"]
        self.n_events = int(self._events.num_entries)
        self.metadata = FileMetadata(directory)

    def close(self) -> None:
        self._directory.close()


class TreeStore(_FileStore):
    """Reads baskets as they lie: a member of a split collection is its numbers end to end."""

    def __init__(self, name: str, directory: uproot.ReadOnlyDirectory) -> None:
        super().__init__(name, directory)
        self._branches: dict[str, dict[str, Any]] = {}
        for branch in self._events.branches:
            if branch.classname == "TBranch" and branch.count_leaf is None:  # a counter, or one number for each event
                continue
            # podio nests members under their list; uproot, and tools that slim files, write them side by side.
            for member in branch.branches or [branch]:
                head, _, tail = member.name.rpartition("/")[2].partition(".")
                self._branches.setdefault(head, {})[tail] = member
        # The next range of entries usually starts in the basket where the last one ended.
        self._last_basket: dict[str, Model_TBasket] = {}

    def lists(self) -> Collection[str]:
        return self._branches

    def members(self, name: str) -> Collection[str]:
        return self._branches.get(name, ())

    def counts(self, name: str, start: int, stop: int) -> np.ndarray:
        member = next(iter(self._branches[name].values()))
        with decoding(self.name):
            counter = member.parent if member.parent is not self._events else member.count_branch
            if counter is None:
                return np.diff(self._read(name, list(self._branches[name])[:1], start, stop)[0][0])
            (baskets,) = self._baskets([counter], start, stop)
            if not baskets:
                return np.zeros(0, np.int64)
            first = counter.entry_offsets[baskets[0].basket_num]
            dtype = ">i4" if counter is member.parent else counter.interpretation.from_dtype
            counts = np.concatenate([basket.data.view(dtype) for basket in baskets], dtype=np.int64)
        counts = counts[start - first : stop - first]
        if len(counts) != stop - start or counts.min() < 0:
            raise InputError(f"{self.name} is damaged: the lengths of {name} cannot be read; copy or make it again")
        return counts

    def _read(self, name: str, members: list[str], start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray]]:
        branches = [self._branches[name][member] for member in members]
        with decoding(self.name):
            fetched = self._baskets(branches, start, stop)
            return [self._column(*pair, start, stop) for pair in zip(branches, fetched, strict=True)]

    def _baskets(self, branches: list[Any], start: int, stop: int) -> list[list[Model_TBasket]]:
        """Asks for all of them at once, which a remote file needs."""
        wanted: list[list[Any]] = [
            branch.entries_to_ranges_or_baskets(start, stop) if start < stop else [] for branch in branches
        ]
        for branch, places in zip(branches, wanted, strict=True):
            last = self._last_basket.get(branch.name)
            if last is not None and places and places[0][0] == last.basket_num:
                places[0] = (last.basket_num, last)
        spans = [tuple(map(int, place)) for places in wanted for _, place in places if isinstance(place, tuple)]
        file = self._directory.file
        chunks = {chunk.start: chunk for chunk in file.source.chunks(spans, queue.Queue())} if spans else {}
        fetched = []
        for branch, places in zip(branches, wanted, strict=True):
            baskets = []
            for number, place in places:
                if isinstance(place, tuple):
                    chunk = chunks[int(place[0])]
                    cursor = uproot.Cursor(chunk.start)
                    place = Model_TBasket.read(chunk, cursor, {"basket_num": number}, file, file, branch)
                baskets.append(place)
            if baskets:
                self._last_basket[branch.name] = baskets[-1]
            fetched.append(baskets)
        return fetched

    def _column(
        self, branch: Any, baskets: list[Model_TBasket], start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]:
        form = branch.interpretation
        if not (isinstance(form, uproot.AsJagged) and isinstance(form.content, uproot.AsDtype)):
            raise InputError(f"{self.name}: {branch.name} is a {branch.typename}, where EDM4hep has a list of numbers")
        dtype = form.content.from_dtype
        sizes, values = [np.zeros(0, np.int64)], [np.zeros(0, dtype)]
        firsts = branch.entry_offsets
        for basket in baskets:
            first = firsts[basket.basket_num]
            edges = basket.byte_offsets[max(start - first, 0) : stop - first + 1]
            data = basket.data[edges[0] : edges[-1]]
            if form.header_bytes:
                data = np.delete(data, (edges[:-1, None] - edges[0] + np.arange(form.header_bytes)).ravel())
            sizes.append(edges[1:] - edges[:-1] - form.header_bytes)
            values.append(data.view(dtype))
        offsets = offsets_of(np.concatenate(sizes) // dtype.itemsize)
        if len(offsets) != stop - start + 1:
            raise InputError(f"{self.name} is damaged: {branch.name} ends early; copy or make it again")
        return offsets, np.concatenate(values, dtype=dtype.newbyteorder("="))


class NTupleStore(_FileStore):
    @cached_property
    def _fields(self) -> dict[str, list[str]]:
        fields: dict[str, list[str]] = {}
        with decoding(self.name):
            for key in self._events.keys():
                head, _, tail = key.partition(".")
                fields.setdefault(head, []).extend([tail] if tail else [])
        return fields

    def lists(self) -> Collection[str]:
        return self._fields

    def members(self, name: str) -> Collection[str]:
        return self._fields.get(name, ())

    def counts(self, name: str, start: int, stop: int) -> np.ndarray:
        member = "energy" if "energy" in self._fields[name] else self._fields[name][0]
        return np.diff(self._read(name, [member], start, stop)[0][0])

    def _read(self, name: str, members: list[str], start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray]]:
        with decoding(self.name):
            keys = [f"{name}.{member}" for member in members]
            records = self._events.arrays(filter_name=keys, entry_start=start, entry_stop=stop)
            flat = Jagged.from_awkward(records[name])
            return [(flat.offsets, flat[member]) for member in members]
