"""A job from its first chunk to the finished table."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, wait
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import loky

from garlic_gpu import __version__
from garlic_gpu.atomic import check_target
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import ConfigError, GarlicError
from garlic_gpu.leakage.layers import ThinLayers
from garlic_gpu.run.locking import exclusive, writing
from garlic_gpu.simulation import tables, worker
from garlic_gpu.simulation.calibration import measure_factors, stored_factors
from garlic_gpu.simulation.job import Gun, Job
from garlic_gpu.simulation.layout import detector_parts, paper_barrel
from garlic_gpu.simulation.progress_folder import ProgressFolder
from garlic_gpu.simulation.requirements import geant4_environment

CHUNK_GEV = 2000  # about ten seconds of one core, which is what an interruption loses
MAX_CHUNK_EVENTS = 1000
MAX_EVENTS = 10_000_000
IDLE_SECONDS = 60  # a worker whose parent was killed ends after this


def run_job(
    job: Job,
    n_events: int,
    output: str | Path,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Path:
    path = Path(output).expanduser()
    if path.suffix.lower() != ".parquet":
        raise ConfigError(f"cannot write '{output}': name a .parquet file")
    if not 1 <= n_events <= MAX_EVENTS or (workers is not None and workers < 1):
        raise ConfigError(f"ask for 1 to {MAX_EVENTS:,} events, and for at least one worker")
    _check_geometry(job.geometry)
    check_target(path, overwrite)
    environment = geant4_environment(jets=not isinstance(job.source, Gun))
    packages = ("geant4-pybind",) if isinstance(job.source, Gun) else ("geant4-pybind", "pythia8mc")
    settings = {
        **job.model_dump(mode="json"),
        "packages": {"garlic-gpu": __version__, **{p: version(p) for p in packages}},
    }

    with exclusive(path, path.with_name(f".{path.name}.lock")), writing(path):
        folder = ProgressFolder(path, settings, overwrite)
        workers = workers or loky.cpu_count()
        chunks = list(folder.missing(n_events, _chunk_events(job, n_events, workers)))
        try:
            if chunks:
                with geant4_pool(min(workers, len(chunks)), environment, folder.log) as pool:
                    _simulate(job, chunks, n_events, pool, workers, folder, progress)
        except ConfigError:
            if not folder.parts():
                folder.remove()
            raise
        parts = [folder.part(numbers) for numbers in folder.parts() if numbers.start < n_events]
        calibration = {"calibration": folder.calibration} if folder.calibration else {}
        tables.join(parts, n_events, path, job, {"simulation": {**settings, **calibration}})
        folder.remove()
    return path


def _check_geometry(geometry: ThinLayers | Detector) -> None:
    if isinstance(geometry, Detector):
        detector_parts(geometry)
    elif geometry.shape == "barrel":
        paper_barrel(geometry)


def _chunk_events(job: Job, n_events: int, workers: int) -> int:
    if not isinstance(job.source, Gun):
        energy = job.source.energy
    elif (low := job.source.energy[0]) < (high := job.source.energy[1]) and job.source.log_energy:
        energy = (high - low) / math.log(high / low)
    else:
        energy = (low + high) / 2
    return min(math.ceil(CHUNK_GEV / energy), math.ceil(n_events / workers), MAX_CHUNK_EVENTS)


@contextmanager
def geant4_pool(workers: int, environment: dict[str, str], log: Path) -> Iterator[Executor]:
    """Unlike multiprocessing's, these workers don't run the caller's script again."""
    earlier_threads = set(threading.enumerate())
    pool = loky.ProcessPoolExecutor(
        workers,
        timeout=IDLE_SECONDS,
        initializer=worker.set_up,
        initargs=(str(log.resolve()),),
        env={**environment, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    try:
        yield pool
    except BrokenExecutor:
        raise GarlicError(f"a Geant4 process died; {log} has its last words, and the same command resumes") from None
    finally:
        pool.shutdown(kill_workers=True)
        # The pool's feeder thread frees a semaphore as it ends. Cut short by the program's exit, it warns of a leak.
        for thread in set(threading.enumerate()) - earlier_threads:
            thread.join(1)


def _simulate(
    job: Job,
    chunks: list[range],
    n_events: int,
    pool: Executor,
    workers: int,
    folder: ProgressFolder,
    progress: Callable[[int, int], None],
) -> None:
    done = n_events - sum(map(len, chunks))
    progress(done, n_events)
    if isinstance(job.geometry, Detector) and not folder.calibration:
        folder.calibration = stored_factors(job) or measure_factors(job, pool)
        folder.save()
    waiting = iter(chunks)
    running: dict[Any, range] = {}
    while done < n_events:
        for numbers in islice(waiting, 2 * workers - len(running)):
            running[pool.submit(worker.simulate_chunk, job, numbers, folder.calibration)] = numbers
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            numbers = running.pop(future)
            tables.write_part(folder.part(numbers), future.result(), job)
            done += len(numbers)
            progress(done, n_events)
