"""podio's references between collections: relations, links and subset collections."""

from collections.abc import Mapping

import numpy as np

from garlic_gpu.errors import InputError
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.io.store import Store


def read_references(store: Store, name: str, start: int, stop: int) -> Jagged:
    """Columns `index`, which is negative in a null reference, and `id`, the collection's."""
    references = store.read(name, {"index": "index", "id": "collectionID"}, start, stop)
    return references.typed({"index": np.int64, "id": np.uint32})


def relation(store: Store, collection: str, position: int, *names: str) -> str | None:
    """The list behind a relation. Old files number a type's relations instead of naming them."""
    return store.first_of(*(f"_{collection}_{name}" for name in names), f"{collection}#{position}")


def subset_list(store: Store, name: str) -> str | None:
    return None if store.members(name) else store.first_of(f"{name}_objIdx", f"{name}#0")


def holds(store: Store, name: str) -> bool:
    return bool(store.members(name) or subset_list(store, name))


def name_of(store: Store, collection_id: int) -> str | None:
    """None if that collection was dropped from the file."""
    return next((n for n in store.lists() if store.metadata.id_of(n) == collection_id), None)


def owners(store: Store, name: str, references: Jagged) -> dict[str, np.ndarray]:
    """The collections that own a subset's members, each with its rows of the subset."""
    found = {}
    for collection_id in np.unique(references["id"]).tolist():
        if (owner := name_of(store, collection_id)) is None:
            raise InputError(
                f"{store.name}: {name} only refers to objects of another collection, which was dropped; "
                "keep that collection too when writing the file"
            )
        found[owner] = np.flatnonzero(references["id"] == collection_id)
    return found


def gather(store: Store, name: str, references: Jagged, parts: Mapping[str, tuple[np.ndarray, Jagged]]) -> Jagged:
    """A subset's columns, from its rows in each owner and that owner's columns."""
    event = references.events()
    columns: dict[str, np.ndarray] = {}
    for owner, (rows, part) in parts.items():
        if not part.holds(event[rows], references["index"][rows]).all():
            raise InputError(f"{store.name} is damaged: {name} refers to objects that {owner} lacks; make it again")
        source = part.offsets[event[rows]] + references["index"][rows]
        for key, values in part.columns.items():
            columns.setdefault(key, np.empty(references.n_rows, values.dtype))[rows] = values[source]
    return Jagged(references.offsets, columns)


def read_collection(store: Store, name: str, members: Mapping[str, str], start: int, stop: int) -> Jagged:
    """As `Store.read`, for subset collections too."""
    if (subset := subset_list(store, name)) is None:
        return store.read(name, members, start, stop)
    references = read_references(store, subset, start, stop)
    if not references.n_rows:
        return Jagged.empty(stop - start, dict.fromkeys(members, np.float32))
    found = owners(store, name, references).items()
    parts = {owner: (rows, store.read(owner, members, start, stop)) for owner, rows in found}
    return gather(store, name, references, parts)


def collection_counts(store: Store, name: str, start: int, stop: int) -> np.ndarray:
    return store.counts(subset_list(store, name) or name, start, stop)


def identities(store: Store, name: str, start: int, stop: int) -> Jagged:
    """What a reference to each object of a collection looks like: columns `index` and `id`."""
    if subset := subset_list(store, name):
        return read_references(store, subset, start, stop)
    counts = store.counts(name, start, stop)
    rows = Jagged(np.concatenate([[0], np.cumsum(counts)]), {})
    index = np.arange(rows.n_rows) - np.repeat(rows.offsets[:-1], counts)
    return Jagged(rows.offsets, {"index": index, "id": np.full(rows.n_rows, store.metadata.id_of(name), np.uint32)})


def locate(references: Jagged, targets: Jagged) -> np.ndarray:
    """The row of `targets`, which are identities, that each reference names; -1 where it names none."""
    found = np.full(references.n_rows, -1)
    event, target_event = references.events(), targets.events()
    for collection_id in set(targets["id"][np.flatnonzero(np.diff(targets["id"], prepend=~targets["id"][:1]))]):
        own = np.flatnonzero((targets["id"] == collection_id) & (targets["index"] >= 0))
        sizes = np.zeros(targets.n_events, np.int64)
        np.maximum.at(sizes, target_event[own], targets["index"][own] + 1)
        starts = np.cumsum(sizes) - sizes
        table = np.full(sizes.sum(), -1)
        table[starts[target_event[own]] + targets["index"][own]] = own
        index = references["index"]
        rows = np.flatnonzero((references["id"] == collection_id) & (index >= 0) & (index < sizes[event]))
        found[rows] = table[starts[event[rows]] + index[rows]]
    return found
