"""A stand-in for the reconstruction whose answer is known at sight, and `garlic-gpu` with it in place.

Every hit above 0.3 GeV is a photon. With GATE set to a folder, the work on a file with "gated" in its name
leaves its process number there and waits until the folder holds `open`.
"""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import awkward as ak

from garlic_gpu.run.chunks import Job

SMALL_CHUNKS = {"chunk_hits": 25_000, "cpu_batch_hits": 1}  # three chunks for each copy of the demo file


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


@dataclass(frozen=True)
class Light:
    threshold: float = 0.3
    detector = model = None

    def __call__(self, events):
        if "GATE" in os.environ and any("gated" in Path(file).name for file in events.file.tolist()):
            gate = Path(os.environ["GATE"])
            (gate / f"{os.getpid()}.pid").touch()
            wait_for((gate / "open").exists)
        energy = events.hits.energy
        photons = ak.zip({"energy": energy[energy > self.threshold]})
        return ak.zip({**{name: events[name] for name in ("file", "entry")}, "photons": photons}, depth_limit=1)

    def describe(self, detector):
        return {"detector": detector.model_dump(mode="json"), "config": {"threshold": self.threshold}}

    @classmethod
    def resolved(cls, *options):
        return cls()


def light_job(compute=None, **changes):
    compute = compute or Light()
    return Job(compute, compute.describe, **SMALL_CHUNKS | changes)


def main():
    from garlic_gpu.cli.app import main
    from garlic_gpu.run import files

    files.Reconstruction = Light
    files.Job = lambda compute, *options: light_job(compute)
    main()
