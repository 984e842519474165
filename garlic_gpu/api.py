"""`read`, `reconstruct` and `load`: whatever the user holds, into the pipeline and back."""

import os
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import awkward as ak
from awkward.contents import RecordArray

from garlic_gpu import __version__
from garlic_gpu.compute import select_device
from garlic_gpu.config import Config, load_config
from garlic_gpu.detector.description import Detector, load_detector
from garlic_gpu.errors import ConfigError
from garlic_gpu.io import as_events, load_photon_table, read_events, track_origin, with_behaviours
from garlic_gpu.models.card import model_for

read = read_events
load = load_photon_table

ConfigLike = Config | Mapping[str, Any] | str | Path | None


def provenance(
    detector: Detector | str | Path,
    preset: str | None = None,
    config: ConfigLike = None,
    model: str | os.PathLike[str] | None = None,
    tracks: str = "file",
) -> dict[str, Any]:
    """Everything besides the events that decides the photons. Raises if the model does not fit the detector."""
    detector = load_detector(detector)
    return {
        "package_version": __version__,
        "config": load_config(preset, config).model_dump(mode="json"),
        "detector": detector.model_dump(mode="json"),
        "model_sha256": model_for(detector, model).sha256,
        "tracks": tracks,
    }


def reconstruct(
    events: Any,
    preset: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    hits: bool = False,
    *,
    detector: Detector | str | Path | None = None,
    config: ConfigLike = None,
    model: str | os.PathLike[str] | None = None,
    min_score: float | None = None,
    tracks: str = "file",
    details: bool = False,
) -> ak.Array:
    """Find the photons of each event.

    `events` is what `read` gave or any selection of it, a NanoEvents chunk, or your own array of `hits` and
    `tracks` together with `detector`. `preset` is `best` or `paper`; by default the configuration's, else `best`.
    `threads` defaults to all cores, and to one in a worker process. `hits` adds `hit_photon`. `details` adds the
    seeds, the tracks' impacts and the candidates before the cut on the score.

    The result has a row for each event, and is the same for any batching, thread count or order of hits.

    >>> import garlic_gpu
    >>> result = garlic_gpu.reconstruct(garlic_gpu.read(garlic_gpu.demo_file()))
    >>> result.photons.energy  # doctest: +SKIP
    """
    # PyTorch and Numba are imported here, so that reading and loading do without them.
    from garlic_gpu.engine import networks_of, run_pipeline

    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise ConfigError(f"threads is {threads!r}; give a whole number from 1, or None for all cores")
    settings, chosen = load_config(preset, config, min_score=min_score), select_device(device)
    events, ecal = as_events(events, detector, tracks)
    networks = networks_of(model_for(ecal, model), chosen, ecal)
    found = run_pipeline(events, chosen, ecal, settings, networks, threads, hits, details)
    columns = {name: events.layout[name] for name in ("file", "entry", "run", "event")} | dict(found)
    attrs = {"provenance": provenance(ecal, None, settings, model, track_origin(events))}
    return with_behaviours(ak.Array(RecordArray(list(columns.values()), list(columns), len(events)), attrs=attrs))
