"""Makes the shipped photon models: python workflows/train_models.py ILD_TRAINING_FOLDER WORK_FOLDER [DETECTOR ...]

ILD's is trained from scratch on full simulation. The others start from it, and learn from `simulate`.
All get some very hard showers, so that no network has to extrapolate to them. Simulated tables are kept and reused.

With --refine, the energy is then refitted with that folder's simulation-only EDM4hep files, DETECTOR_*.root, added.
docs/training.md says what they held for the shipped models.
"""

import argparse
from pathlib import Path

import garlic_gpu
from garlic_gpu.io import write_hit_table
from garlic_gpu.models.store import SHIPPED

HARD = {
    "hard_photons": {"energy": (50, 600), "log_energy": True, "events": 80, "seed": 4},
    "hard_electrons": {"particle": "e-", "energy": (20, 600), "log_energy": True, "events": 40, "seed": 5},
}
FEWER_HARD = {name: sample | {"events": sample["events"] // 2} for name, sample in HARD.items()}
JETS = {"jets": {"jets": True, "events": 300, "seed": 1}}
PHOTONS = {"photons": {"energy": (0.2, 50), "log_energy": True, "events": 1000, "seed": 2}}
ILD_NOTE = "Geant4 full simulation of ILD_l5_o1_v02 with tracks from truth, and hard showers from garlic-gpu simulate."
OTHER_NOTE = "ILD's model, trained further on garlic-gpu simulate, which has no tracker material and no HCAL."
REFINED_NOTE = " The energy was then refined on DD4hep simulation of k4geo's geometry, with tracks from truth."


def simulated(detector, samples, folder):
    paths = [folder / f"{detector}_{name}.parquet" for name in samples]
    for path, options in zip(paths, samples.values(), strict=True):
        if not path.exists():
            garlic_gpu.simulate(path, detector, **options)
    return paths


def digitised(files, folder):
    """As hit tables, which can be trained on together with files that have their own tracks."""
    paths = [folder / f"{file.stem}.parquet" for file in files]
    for file, path in zip(files, paths, strict=True):
        if not path.exists():
            write_hit_table(path, garlic_gpu.read(file, truth=True, tracks="truth"))
    return paths


def train(name, inputs, **recipe):
    card = garlic_gpu.train(inputs, SHIPPED / f"photons_{name}.safetensors", overwrite=True, **recipe)
    print(name, "validation:", card.validation["best"], flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ild_samples", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("detectors", nargs="*", default=["ild", "cld", "sid", "clic"])
    parser.add_argument("--refine", type=Path, metavar="FOLDER")
    parser.add_argument("--only-refine", action="store_true", help="start from the shipped model")
    options = parser.parse_args()
    for name in options.detectors:
        if name == "ild":
            kept, note = [options.ild_samples, *simulated(name, HARD, options.folder)], ILD_NOTE
            if not options.only_refine:
                train(name, kept, from_scratch=True, variations=10, count_hits=True, note=note)
        else:
            kept, note = simulated(name, JETS | FEWER_HARD, options.folder), OTHER_NOTE
            if not options.only_refine:
                inputs = kept + simulated(name, PHOTONS, options.folder)
                train(name, inputs, start=SHIPPED / "photons_ild.safetensors", variations=6, note=note)
        if options.refine:
            inputs = kept + digitised(sorted(options.refine.glob(f"{name}_*.root")), options.folder)
            start = SHIPPED / f"photons_{name}.safetensors"
            train(name, inputs, start=start, energy_only=True, variations=6, note=note + REFINED_NOTE)


if __name__ == "__main__":
    main()
