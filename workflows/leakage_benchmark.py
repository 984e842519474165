"""Time `leakage apply` against reading its input, on a million showers drawn from the packaged ones.

python workflows/leakage_benchmark.py [SHOWERS]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from garlic_gpu import leakage
from garlic_gpu.leakage.table import to_arrow


def seconds(job: Callable[[], object]) -> np.ndarray:
    """Wall and CPU time, each the least of three runs."""

    def now() -> np.ndarray:
        return np.array([time.perf_counter(), sum(os.times()[:4])])

    return np.min([-now() + (job(), now())[1] for _ in range(3)], axis=0)


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True)


if __name__ == "__main__":
    random, n_showers = np.random.default_rng(1), int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    showers = leakage.read_layer_table(leakage.SAMPLE_FOLDER / "spectrum_angles.parquet")
    columns = showers.take(random.integers(len(showers), size=n_showers)).columns
    # Repeated values would compress, and read, unlike real ones.
    columns["layer_energy"] *= 1 + random.random(columns["layer_energy"].shape, np.float32) / 1000
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "showers.parquet"), Path(folder, "energies.parquet")
        pq.write_table(to_arrow(columns, {}), table)
        pairs = {
            "Python": (lambda: pq.read_table(table), lambda: leakage.apply(table, output=output, overwrite=True)),
            "command": (
                lambda: python("-c", "import sys, pyarrow.parquet as pq; pq.read_table(sys.argv[1])", table),
                lambda: python("-m", "garlic_gpu", "leakage", "apply", table, "-qo", output, "--overwrite"),
            ),
        }
        for name, (read, apply) in pairs.items():
            for clock, reading, applying in zip(("wall", "CPU"), seconds(read), seconds(apply), strict=True):
                print(f"{name}, {clock}: read {reading:.2f} s, apply {applying:.2f} s, ratio {applying / reading:.1f}")
