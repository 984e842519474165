"""The processor for coffea's `Runner`."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
from coffea.processor import ProcessorABC

from garlic_gpu.config import Config
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import GarlicError
from garlic_gpu.io import as_events, open_source
from garlic_gpu.io.events import TrackOrigin
from garlic_gpu.io.paths import resolve
from garlic_gpu.run.chunks import CHUNK_HITS, split_by_hits
from garlic_gpu.run.dataset_tables import DatasetTables, Draft
from garlic_gpu.run.histograms import Tally, report, tally
from garlic_gpu.run.reconstruction import Reconstruction

LARGE_CHUNK = 500  # events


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
        counts[chunk.file] += chunk.tally["n_events",]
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

    def _portions(self, events: ak.Array, file: str) -> Iterator[tuple[int, int, ak.Array, Detector]]:
        """NanoEvents load a column for the whole chunk at once, so a large chunk is read from its file in portions."""
        options = self.reconstruction.detector, self.reconstruction.tracks
        start = events.metadata.get("entrystart", 0)
        stop = events.metadata.get("entrystop", start + len(events))
        if len(events) <= LARGE_CHUNK or len(events) != stop - start:
            yield start, stop, *as_events(events, *options)
            return
        with open_source(file, *options) as source:
            for first, last in split_by_hits(source.hit_counts()[start:stop], CHUNK_HITS):
                yield start + first, start + last, source.read(start + first, start + last), source.detector

    def process(self, events: ak.Array) -> dict[str, Any]:
        dataset, file = events.metadata["dataset"], resolve(events.metadata["filename"])
        if self._tables:
            self._tables.check_free(dataset)
        done = []
        for start, stop, portion, detector in self._portions(events, file):
            try:
                result = self.reconstruction(portion)
            except OSError as error:  # not the input's fault, so skipbadfiles must not see it
                raise GarlicError(f"the reconstruction failed: {error}") from None
            draft = None
            if self._tables:
                draft = self._tables.write(file, start, result, self.reconstruction.describe(detector))
            done.append(_Done(file, start, stop, tally(result), draft))
        return {dataset: {**report([each.tally for each in done]), "chunks": done}}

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
