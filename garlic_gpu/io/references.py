"""podio's references between collections: relations, links and subset collections."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import DTypeLike

from garlic_gpu.errors import InputError
from garlic_gpu.io.jagged import Jagged, offsets_of, ranges
from garlic_gpu.io.store import Store

REFERENCE: dict[str, DTypeLike] = {"index": np.int64, "id": np.uint32}


def read_references(store: Store, name: str, start: int, stop: int) -> Jagged:
    """Columns `index`, which is negative in a null reference, and `id`, the collection's."""
    return store.read(name, {"index": "index", "id": "collectionID"}, start, stop).typed(REFERENCE)


def relation(store: Store, collection: str, position: int, *names: str) -> str | None:
    """The list behind a relation. Old files number a type's relations instead of naming them."""
    return store.first_of(*(f"_{collection}_{name}" for name in names), f"{collection}#{position}")


def related_rows(store: Store, name: str, spans: Jagged, items: Jagged) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of an object's row and an item's row, where each object owns the items `begin:end` of its event."""
    event = spans.events()
    begin, end = spans["begin"].astype(np.int64), spans["end"].astype(np.int64)
    sizes = end - begin
    if ((begin < 0) | (sizes < 0) | (end > items.counts[event])).any() or sizes.sum() > items.n_rows:
        raise InputError(f"{store.name} is damaged: {name} refers to entries that the file lacks; make it again")
    return np.repeat(np.arange(spans.n_rows), sizes), ranges(items.offsets[event] + begin, sizes)


def subset_list(store: Store, name: str) -> str | None:
    return None if store.members(name) else store.first_of(f"{name}_objIdx", f"{name}#0")


def holds(store: Store, name: str) -> bool:
    return bool(store.members(name) or subset_list(store, name))


def name_of(store: Store, collection_id: int) -> str | None:
    """None if that collection was dropped from the file."""
    return next((name for name in store.lists() if store.metadata.id_of(name) == collection_id), None)


def dereference(
    store: Store, references: Jagged, read_owner: Callable[[str], Jagged], dtypes: Mapping[str, DTypeLike]
) -> Jagged | None:
    """The columns of the objects that `references` name; None if the file lacks any of those."""
    event = references.events()
    columns = {name: np.empty(references.n_rows, dtype) for name, dtype in dtypes.items()}
    for collection_id in distinct(references["id"]):
        if (name := name_of(store, collection_id)) is None:
            return None
        owner, rows = read_owner(name), np.flatnonzero(references["id"] == collection_id)
        if not owner.holds(event[rows], references["index"][rows]).all():
            return None
        source = owner.offsets[event[rows]] + references["index"][rows]
        for key, column in columns.items():
            column[rows] = owner[key][source]
    return Jagged(references.offsets, columns)


def distinct(ids: np.ndarray) -> set[int]:
    """Quicker than a sort, since equal IDs come in long runs."""
    return set(ids[:1].tolist()) | set(np.unique(ids[1:][ids[1:] != ids[:-1]]).tolist())


def read_through(
    store: Store, name: str, read_owner: Callable[[str], Jagged], dtypes: Mapping[str, DTypeLike], start: int, stop: int
) -> Jagged:
    """`read_owner(name)`, or for a subset collection its members' rows from the collections that own them."""
    if (subset := subset_list(store, name)) is None:
        return read_owner(name)
    if (rows := dereference(store, read_references(store, subset, start, stop), read_owner, dtypes)) is None:
        raise InputError(
            f"{store.name}: {name} only refers to the objects of another collection, which was dropped; "
            "keep that one too when writing the file"
        )
    return rows


def read_floats(store: Store, name: str, members: Mapping[str, str], start: int, stop: int) -> Jagged:
    """As `Store.read`, in float32, for subset collections too."""
    dtypes = dict.fromkeys(members, np.float32)
    rows = read_through(store, name, lambda owner: store.read(owner, members, start, stop), dtypes, start, stop)
    return rows.typed(dtypes)


def collection_counts(store: Store, name: str, start: int, stop: int) -> np.ndarray:
    return store.counts(subset_list(store, name) or name, start, stop)


def identities(store: Store, name: str, start: int, stop: int) -> Jagged:
    """What a reference to each object of a collection looks like."""
    if subset := subset_list(store, name):
        return read_references(store, subset, start, stop)
    counts = store.counts(name, start, stop)
    index = ranges(np.zeros_like(counts), counts)
    return Jagged(
        offsets_of(counts), {"index": index, "id": np.full(len(index), store.metadata.id_of(name), np.uint32)}
    )


def locate(references: Jagged, targets: Jagged) -> np.ndarray:
    """The row of `targets`, which are identities, that each reference names; -1 where it names none."""
    found = np.full(references.n_rows, -1)
    event, target_event, index = references.events(), targets.events(), references["index"]
    for collection_id in distinct(targets["id"]):
        own = np.flatnonzero((targets["id"] == collection_id) & (targets["index"] >= 0))
        sizes = np.zeros(targets.n_events, np.int64)
        np.maximum.at(sizes, target_event[own], targets["index"][own] + 1)
        starts = offsets_of(sizes)
        table = np.full(starts[-1], -1)
        table[starts[target_event[own]] + targets["index"][own]] = own
        rows = np.flatnonzero((references["id"] == collection_id) & (index >= 0) & (index < sizes[event]))
        found[rows] = table[starts[event[rows]] + index[rows]]
    return found
