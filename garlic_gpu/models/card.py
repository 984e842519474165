"""The card of a photon model, and whether a model fits a detector."""

import os
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.models.store import SHIPPED, StoredModel, read_model

TOLERANCE = 0.02


class Sample(BaseModel):
    file: str
    events: int


class PhotonCard(BaseModel):
    """What a model for both presets was made from, and how it did."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    format: Literal["photon model"] = "photon model"
    format_version: Literal[1] = 1
    package_version: str
    detector: str
    geometry: dict[str, list[float]]
    """What a detector must share with this one, within 2%, to use the model."""
    samples: list[Sample]
    seed: int
    variations: int
    counts_hits: bool
    """Whether the energy regressor uses the number and sizes of hits, which differ between simulations."""
    started_from: str | None
    """The detector and hash of the model whose weights training started from."""
    training_events: int
    validation_events: int
    validation: dict[str, dict[str, float | None]]
    """For each preset, the figures of `evaluate` on the validation events."""
    note: str = ""


PhotonModel = StoredModel[PhotonCard]


@cache
def geometry_of(detector: Detector) -> dict[str, list[float]]:
    barrel, endcap = detector.barrel, detector.endcap
    return {
        "cell_size": [detector.cell_size],
        "moliere_radius": [detector.moliere_radius],
        "barrel.inner_radius": [barrel.inner_radius],
        "endcap.z": [endcap.z],
        "barrel.layer_depth": list(barrel.layer_depth),
        "barrel.layer_x0": list(barrel.layer_x0),
        "barrel.gev_per_mip": list(barrel.gev_per_mip),
    }


def _difference(card: PhotonCard, detector: Detector) -> str | None:
    for name, values in geometry_of(detector).items():
        trained = card.geometry.get(name, [])
        if len(trained) != len(values) or not np.allclose(trained, values, rtol=TOLERANCE, atol=0):
            return name
    return None


@lru_cache(maxsize=16)
def _read(path: Path, _version_on_disk: object) -> PhotonModel:
    return read_model(path, PhotonCard)


def read_photon_model(path: str | os.PathLike[str]) -> PhotonModel:
    path = Path(path).expanduser()
    status = path.stat() if path.is_file() else None
    return _read(path, status and (status.st_ino, status.st_mtime_ns, status.st_size))


@cache
def shipped_model(detector: Detector) -> PhotonModel | None:
    """The one whose geometry this detector has, under whatever name."""
    paths = sorted(SHIPPED.glob("photons_*.safetensors"), key=lambda path: path.stem != f"photons_{detector.name}")
    return next((model for model in map(read_photon_model, paths) if not _difference(model.card, detector)), None)


def model_for(detector: Detector, path: str | os.PathLike[str] | None) -> PhotonModel:
    if path is None:
        if model := shipped_model(detector):
            return model
        raise InputError(
            f"no shipped model fits the detector '{detector.name}'; make one with `garlic-gpu train` "
            "(`garlic-gpu simulate` makes events to train on) and pass it as --model"
        )
    model = read_photon_model(path)
    if difference := _difference(model.card, detector):
        raise InputError(
            f"{path} was trained for the detector '{model.card.detector}', and '{detector.name}' differs from it "
            f"in {difference}; use this detector's own model, or make one with `garlic-gpu train`"
        )
    return model
