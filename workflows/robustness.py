"""What a real detector's faults cost: python workflows/robustness.py FILE_WITH_TRUTH [--model MODEL]"""

import argparse

import numpy as np

import garlic_gpu
from garlic_gpu.evaluation.metrics import score
from garlic_gpu.io import detector_of
from garlic_gpu.training.sample import Labelled
from garlic_gpu.training.variations import Faults, add_faults

CASES = {
    "None": Faults(),
    "5% of cells dead": Faults(dead_cells=0.05),
    "10,000 noise hits per event": Faults(noise_hits=10_000),
    "Impacts smeared by 3 mm, 3% of tracks lost": Faults(track_smear_mm=3, lost_tracks=0.03),
}
FIGURES = "efficiency", "efficiency_near_track", "resolved", "purity", "purity_soft", "charged_energy", "response"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default=garlic_gpu.demo_file())
    parser.add_argument("--model")
    options = parser.parse_args()
    events = garlic_gpu.read(options.file, truth=True)
    clean = Labelled.of(events, detector_of(events))
    print(f"| Fault | {' | '.join(FIGURES)} |\n{'|---' * (len(FIGURES) + 1)}|")
    for name, faults in CASES.items():
        faulty = add_faults(clean, faults, np.random.default_rng(0))
        figures = score(faulty.truth, garlic_gpu.reconstruct(faulty.events, hits=True, model=options.model))
        print(f"| {name} |", " | ".join("-" if figures[f] is None else f"{figures[f]:.1f}" for f in FIGURES), "|")


if __name__ == "__main__":
    main()
