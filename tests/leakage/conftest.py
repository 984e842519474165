import sys

import numpy as np
import pytest
import torch

from garlic_gpu.cli.app import main
from garlic_gpu.leakage import SAMPLE_FOLDER, read_layer_table
from garlic_gpu.leakage.table import BARREL_COLUMNS


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def packaged(name):
    return read_layer_table(SAMPLE_FOLDER / f"{name}.parquet", optional=BARREL_COLUMNS)


@pytest.fixture
def columns():
    """A table as a user builds it: 100 GeV showers, without a stamp."""
    showers = packaged("fixed_100").take(slice(40))
    return {name: np.array(showers[name], float) for name in ("layer_energy", "theta", "true_energy")}


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process; gives its exit status and what it told the user."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["garlic-gpu", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    return run
