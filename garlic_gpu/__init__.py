"""Photon reconstruction in granular silicon-tungsten calorimeters, on GPU and CPU."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that `--help` imports nothing heavy.
_HOMES = {
    "Config": "config",
    "ConfigError": "errors",
    "Detector": "detector.description",
    "GarlicError": "errors",
    "GarlicProcessor": "run.processor",
    "InputError": "errors",
    "demo_file": "data",
    "evaluate": "evaluation",
    "leakage_study": "study.report",
    "load": "api",
    "load_detector": "detector.description",
    "read": "api",
    "reconstruct": "api",
    "show": "plots.event_display",
    "simulate": "simulation.request",
    "train": "training.trainer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
