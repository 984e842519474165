"""The factors on the barrel's and the endcaps' deposits that give a detector its `photon_response`.

Those of the shipped detectors are stored by workflows/calibrate_simulation.py, from more photons than a job can afford.
"""

import hashlib
import json
from concurrent.futures import Executor
from pathlib import Path

from garlic_gpu.simulation import worker
from garlic_gpu.simulation.job import Job

STORED = Path(__file__).with_name("calibrations.json")
PHOTONS = 100  # in each part; they give the scale to 0.8%


def fingerprint(job: Job) -> str:
    """Of all that the factors depend on, so that a changed description never meets a stored one."""
    settings = job.model_dump_json(include={"geometry", "commands"}, exclude={"geometry": {"name", "collections"}})
    return hashlib.sha256(settings.encode()).hexdigest()[:16]


def stored_factors(job: Job) -> list[float] | None:
    return json.loads(STORED.read_text()).get(fingerprint(job), {}).get("factors")


def measure_factors(job: Job, pool: Executor, photons: int = PHOTONS) -> list[float]:
    return list(pool.map(worker.calibrate, (job, job), (0, 1), (photons, photons)))
