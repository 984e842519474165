"""EDM4hep's columns in an awkward array, as coffea's NanoEvents or uproot's `arrays` give them, as a Store."""

import re
from collections.abc import Collection, Iterator

import awkward as ak
import numpy as np
from awkward.forms import Form

from garlic_gpu.errors import InputError
from garlic_gpu.io.jagged import Jagged, offsets_of
from garlic_gpu.io.metadata import Metadata
from garlic_gpu.io.paths import resolve
from garlic_gpu.io.store import Store

FieldPath = tuple[str, ...]
# EDM4HEPSchema renames members for vector, and puts each relation inside its object, once for every possible target.
_RENAMED = {"E": "energy", "px": "momentum.x", "py": "momentum.y", "pz": "momentum.z"}
_RELATION = re.compile(r"(\w+?)_idx_\w+_(index|collectionID)")


def _numbers(form: Form, path: FieldPath, depth: int = 0) -> Iterator[tuple[FieldPath, int]]:
    """The path to each number, and the lists on the way. Only the form is looked at, so nothing is read."""
    if form.is_record:
        for field, content in zip(form.fields, form.contents, strict=True):
            yield from _numbers(content, (*path, field), depth)
    elif form.is_numpy:
        yield path, depth
    elif hasattr(form, "content"):
        yield from _numbers(form.content, path, depth + form.is_list)


class ArrayStore(Store):
    def __init__(self, array: ak.Array) -> None:
        self._layout = array.layout
        self._chunk = array.layout.purelist_parameter("metadata") or {}
        self._file = resolve(self._chunk["filename"]) if self._chunk.get("filename") else ""
        self.name = self._file or "the events"
        self.n_events = len(array)
        self.metadata = Metadata()
        self._paths: dict[str, dict[str, FieldPath]] = {}
        for path, depth in _numbers(array.layout.form, ()):
            if path and depth in (1, 2):
                self._enter(path, depth)

    def _enter(self, path: FieldPath, depth: int) -> None:
        head = path[0].rpartition("/")[2].partition(".")[0]
        steps = [step.rpartition("/")[2].removeprefix(head + ".") for step in path if step != head]
        member = ".".join(steps)
        if relation := _RELATION.fullmatch(member):
            steps = list(relation.groups())
        elif depth == 1:
            if member:
                self._paths.setdefault(head, {})[_RENAMED.get(member, member)] = path
            return
        if len(steps) > 1:
            self._paths.setdefault(f"_{head}_{steps[0]}", {})[".".join(steps[1:])] = path
            if depth == 2:
                self._paths.setdefault(head, {}).update({f"{steps[0]}_{edge}": path for edge in ("begin", "end")})

    def lists(self) -> Collection[str]:
        return self._paths

    def members(self, name: str) -> Collection[str]:
        return self._paths.get(name, ())

    def counts(self, name: str, start: int, stop: int) -> np.ndarray:
        members = self._paths[name]
        member = next((key for key in ("energy", "trackStates_begin", "index") if key in members), next(iter(members)))
        return np.diff(self._column(name, member, start, stop)[0])

    def _read(self, name: str, members: list[str], start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self._column(name, member, start, stop) for member in members]

    def _column(self, name: str, member: str, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        lists = self._layout
        for field in self._paths[name][member]:
            lists = lists[field]
        lists = ak.materialize(lists, highlevel=False)[start:stop]
        try:
            if lists.purelist_depth == 2:
                flat = Jagged.from_awkward(lists)
                return flat.offsets, flat[""]
            outer = offsets_of(ak.to_numpy(ak.num(lists), allow_missing=False))
            inner = Jagged.from_awkward(ak.flatten(lists, highlevel=False))
        except ValueError:
            raise InputError(f"{self.name}: {name} has missing values (None); remove them with ak.drop_none") from None
        if member.endswith(("_begin", "_end")):
            edges = inner.offsets[:-1] if member.endswith("_begin") else inner.offsets[1:]
            return outer, edges - np.repeat(inner.offsets[outer[:-1]], np.diff(outer))
        return inner.offsets[outer], inner[""]

    def identity(self, start: int, stop: int) -> tuple[str, np.ndarray]:
        """coffea's Runner says which file and entries a chunk is."""
        place = np.arange(self.n_events)
        if path := self._paths.get("EventHeader", {}).get("eventNumber"):
            # Each event has one header, so after a slice or mask the lists' starts are still its place in the chunk.
            headers = ak.materialize(ak.Array(self._layout)[path], highlevel=False)
            headers = headers.project() if headers.is_indexed else headers
            if headers.is_list and (np.asarray(headers.stops) - np.asarray(headers.starts) == 1).all():
                place = np.asarray(headers.starts)
        return self._file, int(self._chunk.get("entrystart") or 0) + place[start:stop]
