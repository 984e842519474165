import importlib.util
import shutil

import pytest


def pytest_ignore_collect(collection_path):
    """CuPy has no build for macOS."""
    return True if importlib.util.find_spec("cupy") is None else None


@pytest.fixture(scope="session")
def simulated_gpu():
    if shutil.which("g++") is None:
        pytest.skip("needs g++ to build the kernels for the host")
    from tests.gpu_proof.simulated import simulated_gpu

    return simulated_gpu
