"""`reco` as a function: chooses the executor and runs the reconstruction over files."""

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from garlic_gpu.compute import select_device
from garlic_gpu.config import Config
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import ConfigError
from garlic_gpu.io.events import TrackOrigin
from garlic_gpu.models.card import read_photon_model
from garlic_gpu.run.chunks import Chunk, Failure, Job, Piece
from garlic_gpu.run.driver import run_job
from garlic_gpu.run.gpus import visible_cards
from garlic_gpu.run.in_process import run_in_process
from garlic_gpu.run.ledger import Summary
from garlic_gpu.run.reconstruction import Reconstruction

if TYPE_CHECKING:
    from distributed import Client


def run_on_cluster(
    cluster: "int | str | Client", notice: Callable[[str], None], job: Job, chunks: Sequence[Chunk]
) -> Generator[Piece | Failure, None, None]:
    """`cluster` is a number of local workers, an address or a client. Nothing starts until a result is asked for."""
    from garlic_gpu.run.cluster import connect, local_cluster
    from garlic_gpu.run.on_dask import run_on_dask

    connection: AbstractContextManager[Client]
    if isinstance(cluster, int):
        connection = local_cluster(cluster, visible_cards() if job.use_gpu else ())
    else:
        connection = connect(cluster) if isinstance(cluster, str) else nullcontext(cluster)
    with connection as client:
        if not client.nthreads():
            notice(f"The scheduler at {client.scheduler.address} has no workers yet; waiting for them.")
        yield from run_on_dask(client, job, chunks)


def reconstruct_files(
    inputs: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    preset: str | None = None,
    config: Config | str | Path | None = None,
    min_score: float | None = None,
    detector: Detector | str | Path | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    threads: int | None = None,
    tracks: TrackOrigin = "file",
    hits: bool = False,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    max_events: int | None = None,
    skip_bad_files: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    notice: Callable[[str], None] = warnings.warn,
) -> Summary:
    """Write the photon table of `inputs` to `output`: a .parquet file, a .root file, or a folder that resumes.

    The arguments are the options of `garlic-gpu reco`; `scheduler` may also be a `distributed.Client`.
    """
    if workers is not None and scheduler is not None:
        raise ConfigError("--workers starts a cluster and --scheduler uses one; give only one of them")
    for name, number in {"workers": workers, "threads": threads, "max_events": max_events}.items():
        if number is not None and number < 1:
            raise ConfigError(f"{name} is {number}; it must be at least 1")
    cluster = workers or scheduler
    if cluster is not None:
        threads = threads or 1
    reconstruction = Reconstruction.resolved(preset, config, min_score, detector, model, device, threads, tracks, hits)
    if reconstruction.model:
        read_photon_model(reconstruction.model)  # a mistyped path should not wait for the batch queue
    # A remote cluster may have cards though this machine has none.
    use_gpu = device != "cpu" if scheduler is not None else select_device(device).name == "cuda"
    return run_job(
        Job(reconstruction, reconstruction.describe, reconstruction.detector, tracks, use_gpu),
        inputs,
        output,
        executor=run_in_process if cluster is None else partial(run_on_cluster, cluster, notice),
        max_events=max_events,
        skip_bad_files=skip_bad_files,
        overwrite=overwrite,
        progress=progress,
        notice=notice,
    )
