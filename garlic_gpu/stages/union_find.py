"""Connected components, safe among concurrent threads. A component's root is its lowest member."""

from garlic_gpu.compute import Array
from garlic_gpu.compute.intrinsics import atomic_cas, i32, i64


def find_root(parent: Array, item: int) -> int:
    above = i64(parent[item])
    while above != item:
        # A racing thread can only write another ancestor here, so a plain store is safe.
        parent[item] = parent[above]
        item = above
        above = i64(parent[item])
    return item


def unite(parent: Array, one: int, other: int) -> None:
    while one != other:
        higher = max(one, other)
        other = min(one, other)
        one = i64(atomic_cas(parent, higher, i32(higher), i32(other)))
        if one == higher:
            break
