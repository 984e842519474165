"""Makes the shipped photon models: python workflows/train_models.py ILD_TRAINING_FOLDER WORK_FOLDER [DETECTOR ...]

ILD's is trained from scratch on full simulation. The others start from it, and learn from `simulate` alone.
All get some very hard showers, so that no network has to extrapolate to them. Simulated tables are kept and reused.
"""

import argparse
from pathlib import Path

import garlic_gpu
from garlic_gpu.models.store import SHIPPED

HARD = {
    "hard_photons": {"energy": (50, 600), "log_energy": True, "events": 80, "seed": 4},
    "hard_electrons": {"particle": "e-", "energy": (20, 600), "log_energy": True, "events": 40, "seed": 5},
}
USUAL = {
    "jets": {"jets": True, "events": 300, "seed": 1},
    "photons": {"energy": (0.2, 50), "log_energy": True, "events": 1000, "seed": 2},
}
TEST = {"test": {"jets": True, "events": 100, "seed": 3}}
ILD_NOTE = "Geant4 full simulation of ILD_l5_o1_v02 with tracks from truth, and hard showers from garlic-gpu simulate."
OTHER_NOTE = (
    "ILD's model, trained further on garlic-gpu simulate, which has no tracker material and no HCAL. "
    "No full simulation of this detector was used."
)


def simulated(detector, samples, folder):
    paths = [folder / f"{detector}_{name}.parquet" for name in samples]
    for path, options in zip(paths, samples.values(), strict=True):
        if not path.exists():
            garlic_gpu.simulate(path, detector, **options)
    return paths


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ild_samples", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("detectors", nargs="*", default=["ild", "cld", "sid", "clic"])
    options = parser.parse_args()
    for name in options.detectors:
        if name == "ild":
            inputs = [options.ild_samples, *simulated(name, HARD, options.folder)]
            recipe = {"from_scratch": True, "variations": 10, "count_hits": True, "note": ILD_NOTE}
        else:
            fewer = {key: sample | {"events": sample["events"] // 2} for key, sample in HARD.items()}
            inputs = simulated(name, USUAL | fewer, options.folder)
            recipe = {"start": SHIPPED / "photons_ild.safetensors", "variations": 6, "note": OTHER_NOTE}
        card = garlic_gpu.train(inputs, SHIPPED / f"photons_{name}.safetensors", overwrite=True, **recipe)
        print(name, "validation:", card.validation["best"], flush=True)
        if name != "ild":
            garlic_gpu.evaluate(simulated(name, TEST, options.folder), options.folder / name, overwrite=True)


if __name__ == "__main__":
    main()
