"""Events through the pipeline: batches sized by hits, spread over threads, and gathered into one array."""

import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import numpy as np
from awkward.contents import Content, ListOffsetArray, NumpyArray, RecordArray

from garlic_gpu.compute import Device
from garlic_gpu.config import Config
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import GarlicError
from garlic_gpu.io.jagged import Jagged, offsets_of
from garlic_gpu.models.card import PhotonModel
from garlic_gpu.models.isolation import repeatable
from garlic_gpu.networks import Networks
from garlic_gpu.stages.batch import STATE_FIELDS, Batch
from garlic_gpu.tables import Table, reconstruct_batch

_networks: dict[tuple[Device, Detector, str], Networks] = {}


def networks_of(model: PhotonModel, device: Device, detector: Detector) -> Networks:
    key = device, detector, model.sha256
    if key not in _networks:
        with device.queue():  # which waits for the weights, since other threads' streams will read them
            _networks[key] = Networks(device, detector, model.tensors)
    return _networks[key]


def default_threads() -> int:
    """One in a worker process, whose siblings have the other cores."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(int(asked), 1)
    if multiprocessing.parent_process():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batch_of(events: ak.Array) -> Batch:
    hits, tracks = (Jagged.from_awkward(events.layout[name]) for name in ("hits", "tracks"))
    outer, first = (np.stack([tracks[prefix + name] for name in STATE_FIELDS]) for prefix in ("", "first."))
    columns = tuple(hits[name] for name in ("x", "y", "z", "energy", "layer"))
    return Batch(hits.offsets, columns, tracks.offsets, outer, first, np.asarray(events.layout["gap_filled"].data))


def _within_memory(work: Callable[[Batch], dict[str, Table]], batch: Batch, device: Device) -> list[dict[str, Table]]:
    try:
        with device.queue():
            return [work(batch)]
    except device.memory_errors:
        if batch.n_events <= 1:
            raise GarlicError(f"an event of {batch.hit_offsets[-1]} hits exceeds the {device.name}'s memory") from None
    # Outside the handler, whose traceback would keep the failed batch's arrays alive.
    device.release_memory()
    halves = batch.events(0, batch.n_events // 2), batch.events(batch.n_events // 2, batch.n_events)
    return [part for half in halves for part in _within_memory(work, half, device)]


def _layout(parts: list[Table], n_events: int) -> Content:
    columns = {name: np.concatenate([part[1][name] for part in parts]) for name in parts[0][1]}
    if parts[0][0] is None:
        return RecordArray([NumpyArray(column) for column in columns.values()], list(columns), n_events)
    offsets = offsets_of(np.concatenate([part[0] for part in parts if part[0] is not None]))
    if "" in columns:
        return ListOffsetArray(ak.index.Index64(offsets), NumpyArray(columns[""]))
    return Jagged(offsets, columns).layout()


def run_pipeline(
    events: ak.Array,
    device: Device,
    detector: Detector,
    config: Config,
    networks: Networks,
    threads: int | None = None,
    hits: bool = False,
    details: bool = False,
) -> Mapping[str, Content]:
    """The photon table's columns for valid, packed events."""
    whole = batch_of(events)
    threads = min(threads or default_threads(), device.max_threads or 1 << 30)
    batches = list(whole.split(device.batch_hits, threads if device.name == "cpu" else 1))

    def work(batch: Batch) -> list[dict[str, Table]]:
        arguments = device, detector, config, networks, hits, details
        return _within_memory(lambda part: reconstruct_batch(part, *arguments), batch, device)

    with repeatable():
        if threads == 1 or len(batches) == 1:
            done = list(map(work, batches))
        else:
            pool = ThreadPoolExecutor(threads)
            try:
                done = list(pool.map(work, batches))
            finally:
                pool.shutdown(cancel_futures=True)
    parts = [part for results in done for part in results]
    return {name: _layout([part[name] for part in parts], len(events)) for name in parts[0]}
