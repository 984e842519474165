"""The processor for coffea's `Runner`."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
from coffea.processor import ProcessorABC

from garlic_gpu.config import Config
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import GarlicError
from garlic_gpu.io import as_events
from garlic_gpu.io.events import TrackOrigin
from garlic_gpu.io.paths import resolve
from garlic_gpu.run.dataset_tables import DatasetTables, Draft
from garlic_gpu.run.histograms import Tally, report, tally
from garlic_gpu.run.reconstruction import Reconstruction


@dataclass(frozen=True)
class _Done:
    """One chunk's share of the output, kept apart until the end so that a repeated chunk can be left out."""

    file: str
    start: int
    stop: int
    tally: Tally
    draft: Draft | None


def _once_each(chunks: list[_Done]) -> list[_Done]:
    unique = {(chunk.file, chunk.start, chunk.stop): chunk for chunk in chunks}
    repeated = {chunk.file for chunk in chunks if unique[chunk.file, chunk.start, chunk.stop] is not chunk}
    for file in sorted(repeated):
        warnings.warn(f"{file} is listed more than once in its dataset; it is counted once", stacklevel=2)
    return [unique[key] for key in sorted(unique)]


def _events_by_file(chunks: list[_Done]) -> dict[str, int]:
    counts: dict[str, int] = defaultdict(int)
    reached: dict[str, int] = defaultdict(int)
    for chunk in chunks:
        if chunk.start < reached[chunk.file]:
            raise GarlicError(f"{chunk.file}: entry {chunk.start} is in two different chunks; list each file once")
        if chunk.start > reached[chunk.file]:
            warnings.warn(
                f"{chunk.file}: entries {reached[chunk.file]} to {chunk.start - 1} were skipped", stacklevel=2
            )
        counts[chunk.file] += chunk.stop - chunk.start
        reached[chunk.file] = chunk.stop
    return dict(counts)


class GarlicProcessor(ProcessorABC):
    """Reconstructs each chunk, under `BaseSchema` or `EDM4HEPSchema` and with any executor.

    For each dataset the output holds `n_events`, `n_photons`, `n_electrons`, `n_conversions`, `n_pi0s`, `cut_flow`,
    `histograms` and `files` (the events done in each). With `output`, the photon table of each dataset is written
    to a folder in it, named under `table`; the workers must see that path.

    The other arguments are those of `reconstruct`. One thread is the default because executors start a worker for
    each core. Kernels and models load once in each worker.
    """

    def __init__(
        self,
        preset: str | None = None,
        device: str = "auto",
        threads: int | None = 1,
        hits: bool = False,
        *,
        detector: Detector | str | Path | None = None,
        config: Config | str | Path | None = None,
        model: str | Path | None = None,
        min_score: float | None = None,
        tracks: TrackOrigin = "file",
        output: str | Path | None = None,
        overwrite: bool = False,
    ) -> None:
        self.reconstruction = Reconstruction.resolved(
            preset, config, min_score, detector, model, device, threads, tracks, hits
        )
        self._tables = None if output is None else DatasetTables(Path(output), overwrite)

    def process(self, events: ak.Array) -> dict[str, Any]:
        dataset = events.metadata["dataset"]
        if self._tables:
            self._tables.check_free(dataset)
        chunk, detector = as_events(events, self.reconstruction.detector, self.reconstruction.tracks)
        try:
            result = self.reconstruction(chunk)
        except OSError as error:  # not the input's fault, so skipbadfiles must not see it
            raise GarlicError(f"the reconstruction failed: {error}") from None

        file = resolve(events.metadata["filename"])
        start = events.metadata.get("entrystart", 0)
        draft = None
        if self._tables:
            draft = self._tables.write(file, start, result, self.reconstruction.describe(detector))
        done = _Done(file, start, start + len(result), tally(result), draft)
        return {dataset: {**report([done.tally]), "chunks": [done]}}

    def postprocess(self, accumulator: dict[str, Any]) -> dict[str, Any]:
        for dataset, out in accumulator.items():
            chunks = _once_each(out.pop("chunks"))
            out.update(report([chunk.tally for chunk in chunks]), files=_events_by_file(chunks))
            if self._tables:
                drafts = [chunk.draft for chunk in chunks if chunk.draft]
                out["table"] = str(self._tables.publish(dataset, drafts, out["files"]))
        if self._tables:
            self._tables.discard_drafts()
        return accumulator
