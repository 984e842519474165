import pytest

from garlic_gpu.detector.description import load_detector


@pytest.fixture(scope="session")
def ild():
    return load_detector("ild")
