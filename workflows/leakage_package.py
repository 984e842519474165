"""Put the study's showers into the package, and train the shipped models on its spectra.

python workflows/leakage_samples.py showers/
python workflows/leakage_package.py showers/
"""

import sys
from dataclasses import replace

import numpy as np

from garlic_gpu import leakage
from garlic_gpu.leakage.design import NOMINAL, REDUCED
from garlic_gpu.leakage.regressor import shipped_path
from garlic_gpu.leakage.table import BARREL_COLUMNS, list_tables, write_layer_table

if __name__ == "__main__":
    for path in list_tables(sys.argv[1]):
        showers = leakage.read_layer_table(path, optional=BARREL_COLUMNS)
        # Half precision rounds a layer by 0.05% at most, far below its sampling noise.
        columns = {name: v.astype(np.float16) if v.ndim == 2 else v for name, v in showers.columns.items()}
        write_layer_table(leakage.SAMPLE_FOLDER / path.name, replace(showers, columns=columns))
    for design in (REDUCED, NOMINAL):
        leakage.train(design=design, energy="10:300", theta="0:50deg", output=shipped_path(design), overwrite=True)
