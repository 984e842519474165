"""Energy that leaks from a thin ECAL, estimated from each shower's layer profile."""

from importlib import import_module
from typing import Any

# Resolved on first use: Geant4's workers need `layers` without PyTorch, and photon models `profile` without pyarrow.
_HOMES = {
    "Design": "design",
    "SAMPLE_FOLDER": "sample",
    "ThinLayers": "layers",
    "apply": "api",
    "load_model": "regressor",
    "read_layer_table": "table",
    "train": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
