"""Operations on flat columns whose rows are sorted by event."""

import awkward as ak
import numpy as np

from garlic_gpu.io.jagged import Jagged, ranges


def group_of(offsets: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def per_event(n_events: int, event: np.ndarray, columns: dict[str, np.ndarray]) -> ak.Array:
    return ak.Array(Jagged.from_rows(n_events, event, columns).layout())


def pairs_within_events(event: np.ndarray, other_event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of every row paired with every one of the other rows in the same event."""
    start = np.searchsorted(other_event, event)
    count = np.searchsorted(other_event, event, side="right") - start
    return np.repeat(np.arange(len(event)), count), ranges(start, count)


def distinct_pairs(event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of rows of one event, once."""
    first, second = pairs_within_events(event, event)
    return first[first < second], second[first < second]


def least(group: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The least value in each group; infinite for an empty one."""
    result = np.full(n_groups, np.inf)
    np.fmin.at(result, group, values)
    return result


def nearest_distance(
    points: np.ndarray, event: np.ndarray, others: np.ndarray | None = None, other_event: np.ndarray | None = None
) -> np.ndarray:
    """From each point to the nearest of `others` in its event or, without them, to the nearest other point."""
    item, other = pairs_within_events(event, event if other_event is None else other_event)
    if others is None:
        others, item, other = points, item[item != other], other[item != other]
    return least(item, np.linalg.norm(points[item] - others[other], axis=1), len(points))
