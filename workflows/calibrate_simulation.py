"""Stores `simulate`'s factors for the shipped detectors: python workflows/calibrate_simulation.py

Run it after changing a description, the simulated materials or Geant4's version.
"""

import json
import os
from pathlib import Path

from garlic_gpu.detector.description import load_detector, shipped_detectors
from garlic_gpu.simulation.calibration import STORED, fingerprint, measure_factors
from garlic_gpu.simulation.driver import geant4_pool
from garlic_gpu.simulation.job import Jets, Job
from garlic_gpu.simulation.requirements import geant4_environment

PHOTONS = 1000

if __name__ == "__main__":
    stored = {}
    for name in shipped_detectors():
        job = Job(geometry=load_detector(name), source=Jets(energy=91.2), seed=1)
        with geant4_pool(2, geant4_environment(jets=True), Path(os.devnull)) as pool:
            factors = [round(factor, 4) for factor in measure_factors(job, pool, PHOTONS)]
        stored[fingerprint(job)] = {"detector": name, "factors": factors}
        print(name, factors, flush=True)
    STORED.write_text(json.dumps(stored, indent=1) + "\n")
