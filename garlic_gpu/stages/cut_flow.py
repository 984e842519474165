"""How much each stage found, event by event."""

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import atomic_add, first, i32, i64, stride
from garlic_gpu.stages import axes
from garlic_gpu.stages import clusters as cluster
from garlic_gpu.stages.clusters import Clusters
from garlic_gpu.stages.electrons import Electrons
from garlic_gpu.stages.grid import FIRST_HIT, TILE
from garlic_gpu.stages.index import EVENT, Index
from garlic_gpu.stages.precluster import PreclusterMap

NAMES = ("electron_hits", "vetoed_hits", "preclusters", "seeds", "clusters")


@kernel
def _tally(n: int, events: Array, amounts: Array, step: int, counts: Array) -> None:
    for i in range(first(), n, stride()):
        atomic_add(counts, (step, i64(events[i])), i32(amounts[i]))


def count_cut_flow(
    index: Index,
    electrons: Electrons,
    vetoed: Array | None,
    preclusters: PreclusterMap | None,
    seeds: Array,
    clusters: Clusters,
) -> dict[str, np.ndarray]:
    device, xp = index.device, index.device.xp
    items = {
        "electron_hits": (electrons.clusters.rows[:, cluster.EVENT], electrons.clusters.rows[:, cluster.N_HITS]),
        "seeds": (seeds[:, axes.EVENT], xp.ones(len(seeds))),
        "clusters": (clusters.rows[:, cluster.EVENT], clusters.rows[:, cluster.N_HITS] > 0),
    }
    if preclusters is not None:
        is_root = preclusters.label[preclusters.heads] == xp.arange(len(preclusters.heads), dtype=np.int32)
        items["preclusters"] = index.tags[preclusters.heads, EVENT], is_root
    counts = xp.zeros((len(NAMES), index.n_events), np.int32)
    for name, (events, amounts) in items.items():
        _tally(device, len(events), events.astype(np.int32), amounts.astype(np.int32), NAMES.index(name), counts)
    if vetoed is not None:
        before = device.offsets(vetoed)
        edges = xp.concatenate([before[index.grid[FIRST_HIT : TILE * index.n_events : TILE]], before[-1:]])
        counts[NAMES.index("vetoed_hits")] = edges[1:] - edges[:-1]
    return dict(zip(NAMES, device.download(counts), strict=True))
