import os

import pytest

from garlic_gpu import GarlicError, load_detector
from garlic_gpu.simulation.requirements import geant4_environment
from tests.leakage.conftest import command  # noqa: F401


@pytest.fixture(scope="session")
def geant4():
    try:
        return geant4_environment(jets=True)
    except GarlicError as error:
        if os.environ.get("GARLIC_REQUIRE_GEANT4"):
            raise
        pytest.skip(str(error).splitlines()[0])


def edited(name, part=None, **changes):
    detector = load_detector(name)
    return detector.model_copy(update={part: getattr(detector, part).model_copy(update=changes)} if part else changes)
