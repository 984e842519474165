"""Simulate the showers of the leakage study. Run it again to resume.

    python workflows/leakage_samples.py showers/ [--scale 0.2] [--tungsten 3.5] [--only barrel]
    garlic-gpu leakage study showers/ -o study.html

Showers of one energy are never trained on by our regressor, so they test it.
"""

import argparse
import math
from pathlib import Path
from typing import Any

from garlic_gpu.cli.progress import progress_bar
from garlic_gpu.simulation.request import simulate

# The paper's ensemble needs close neighbours on both sides of each energy that it is tested at.
FIXED = {10: 400, 20: 600, 30: 100, 40: 100, 50: 1000, 60: 100, 70: 80, 80: 80, 90: 80, 100: 300, 120: 50}
FIXED |= {150: 100, 175: 50, 200: 50, 225: 50, 250: 500, 275: 40, 300: 60}
SAMPLES: dict[str, dict[str, Any]] = {
    **{f"fixed_{energy}": {"energy": energy, "events": n, "seed": 101 * energy} for energy, n in FIXED.items()},
    "fixed_100_angles": {"energy": 100, "theta": "0:50deg", "events": 600, "seed": 1},
    "fixed_50_30deg": {"energy": 50, "theta": "30deg", "events": 100, "seed": 2},
    "fixed_100_30deg": {"energy": 100, "theta": "30deg", "events": 100, "seed": 3},
    "spectrum": {"energy": "10:300", "events": 400, "seed": 4},
    "spectrum_30deg": {"energy": "20:300", "theta": "30deg", "events": 150, "seed": 5},
    "spectrum_angles": {"energy": "20:300", "theta": "0:50deg", "events": 500, "seed": 6},
    "wide": {"energy": "3:600", "log_energy": True, "theta": "0:60deg", "events": 800, "seed": 7},
    "wide_low": {"energy": "3:40", "log_energy": True, "theta": "0:60deg", "events": 1600, "seed": 8},
    "wide_shallow": {"energy": "25:120", "log_energy": True, "theta": "0:20deg", "events": 1200, "seed": 11},
    "barrel": {"detector": "barrel", "energy": "20:300", "theta": "0:45deg", "events": 750, "seed": 9},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="of every sample's size")
    parser.add_argument("--only", nargs="+", choices=SAMPLES, default=list(SAMPLES), metavar="SAMPLE")
    parser.add_argument("--workers", type=int)
    for thickness in ("tungsten", "silicon", "gap"):
        parser.add_argument(f"--{thickness}", type=float, help="mm")
    options = vars(parser.parse_args())
    folder, scale = options.pop("folder"), options.pop("scale")
    for name in options.pop("only"):
        if not (path := folder / f"{name}.parquet").exists():
            with progress_bar(name) as progress:
                sample = {**SAMPLES[name], "events": math.ceil(scale * SAMPLES[name]["events"])}
                simulate(path, **sample, **options, progress=progress)
