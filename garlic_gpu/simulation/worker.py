"""What a worker process does. Geant4 is imported here, and only once the worker is set up."""

import os
import signal
from functools import cache
from typing import Any

from garlic_gpu.leakage.layers import ThinLayers
from garlic_gpu.simulation.job import Gun, Job


def set_up(log: str) -> None:
    """Geant4 writes to the process's own streams, so they go to the log. Ctrl-C is the parent's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for stream in (1, 2):
        os.dup2(descriptor, stream)


@cache
def _simulator(job: Job) -> Any:
    if isinstance(job.geometry, ThinLayers):
        from garlic_gpu.simulation.layer_showers import LayerSimulator

        assert isinstance(job.source, Gun)
        return LayerSimulator(job, job.geometry, job.source)
    from garlic_gpu.simulation.hit_events import HitSimulator

    return HitSimulator(job, job.geometry)


def calibrate(job: Job, part: int, photons: int) -> float:
    return _simulator(job).calibrate(part, photons)


def simulate_chunk(job: Job, numbers: range, calibration: list[float]) -> Any:
    """Columns of the layer table, or events."""
    simulator = _simulator(job)
    return (
        simulator.showers(numbers) if isinstance(job.geometry, ThinLayers) else simulator.events(numbers, calibration)
    )
