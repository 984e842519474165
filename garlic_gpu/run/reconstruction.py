"""The job that `reco` and the coffea processor run: `reconstruct` with fixed options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak

from garlic_gpu.config import Config, load_config
from garlic_gpu.detector.description import Detector, load_detector
from garlic_gpu.errors import ConfigError
from garlic_gpu.io.events import TrackOrigin, check_track_origin
from garlic_gpu.run.gpus import claim_card


@dataclass(frozen=True)
class Reconstruction:
    config: Config
    detector: Detector | None
    model: Path | None
    device: str
    threads: int | None
    tracks: TrackOrigin
    hits: bool

    @classmethod
    def resolved(
        cls,
        preset: str | None,
        config: Config | str | Path | None,
        min_score: float | None,
        detector: Detector | str | Path | None,
        model: str | Path | None,
        device: str,
        threads: int | None,
        tracks: TrackOrigin,
        hits: bool,
    ) -> "Reconstruction":
        """Reads the settings files here, so that a mistake shows at once and workers need not see them."""
        check_track_origin(tracks)
        if device not in ("auto", "cpu", "cuda"):
            raise ConfigError(f"device is '{device}'; choose one of auto, cpu, cuda")
        return cls(
            load_config(preset, config, min_score=min_score),
            None if detector is None else load_detector(detector),
            None if model is None else Path(model).expanduser().absolute(),
            device,
            threads,
            tracks,
            hits,
        )

    def __call__(self, events: ak.Array) -> ak.Array:
        from garlic_gpu.api import reconstruct  # here, because workers that only read never need it

        if self.device != "cpu":
            claim_card()  # before anything starts CUDA
        return reconstruct(events, None, self.device, self.threads, self.hits, config=self.config, model=self.model)

    def describe(self, detector: Detector) -> dict[str, Any]:
        from garlic_gpu.api import provenance

        return {**provenance(detector, None, self.config, self.model, self.tracks), "hits": self.hits}
