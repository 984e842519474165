"""What a podio file says about its collections: their IDs and cellID encodings."""

from functools import cached_property, lru_cache
from typing import Any

import uproot

_ENCODING = "__CellIDEncoding"
# Tree, and the branches of names and IDs, from the newest layout to the oldest. Other RNTuples have hashed IDs.
_ID_TABLES = (
    ("podio_metadata", "events___CollectionTypeInfo.name", "events___CollectionTypeInfo.collectionID"),
    ("podio_metadata", "events___idTable/m_names", "events___idTable/m_collectionIDs"),
    ("metadata", "CollectionIDs/m_names", "CollectionIDs/m_collectionIDs"),
)
_PARAMETERS = (
    ("metadata", "GPStringKeys", "GPStringValues"),
    ("metadata", "_stringMap.first", "_stringMap.second"),
)


@lru_cache(maxsize=4096)
def hashed_id(name: str) -> int:
    """A collection's ID since podio 0.17: MurmurHash3 (x86, 32 bit, seed 0) of its name."""
    mask = 0xFFFFFFFF

    def rotate(value: int, bits: int) -> int:
        return (value << bits | value >> (32 - bits)) & mask

    data, state = name.encode(), 0
    for start in range(0, len(data), 4):
        block = data[start : start + 4]
        state ^= rotate(int.from_bytes(block, "little") * 0xCC9E2D51 & mask, 15) * 0x1B873593 & mask
        if len(block) == 4:
            state = (rotate(state, 13) * 5 + 0xE6546B64) & mask
    state ^= len(data)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & mask
    return state


class Metadata:
    """What can be known without the file, as for NanoEvents."""

    @cached_property
    def ids(self) -> dict[str, int]:
        return {}

    @cached_property
    def encodings(self) -> dict[str, str]:
        return {}

    def id_of(self, name: str) -> int:
        return self.ids[name] if name in self.ids else hashed_id(name)


class FileMetadata(Metadata):
    """Read on first use: most reads need none of it."""

    def __init__(self, directory: uproot.ReadOnlyDirectory) -> None:
        self._directory = directory

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: number & 0xFFFFFFFF for name, number in self._first_table(_ID_TABLES).items()}

    @cached_property
    def encodings(self) -> dict[str, str]:
        parameters = self._first_table(_PARAMETERS).items()
        return {key.removesuffix(_ENCODING): value[0] for key, value in parameters if key.endswith(_ENCODING) and value}

    def _first_table(self, places: tuple[tuple[str, str, str], ...]) -> dict[str, Any]:
        for tree, *columns in places:
            try:
                keys, values = (self._directory[tree][column].array(entry_stop=1).tolist()[0] for column in columns)
                return dict(zip(keys, values, strict=True))
            except Exception:  # absent, or in a form that uproot cannot parse: both have a way round
                continue
        return {}
