"""Events with their truth, and how they are read and split."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np

from garlic_gpu.compute import select_device
from garlic_gpu.detector.description import Detector
from garlic_gpu.engine import batch_of
from garlic_gpu.errors import InputError
from garlic_gpu.evaluation.truth import Truth, label_truth
from garlic_gpu.io import as_events, open_source
from garlic_gpu.models.card import Sample
from garlic_gpu.stages.index import SOURCE, Index, build_index
from garlic_gpu.stages.tracks import Tracks, project_tracks

CHUNK_HITS = 400_000


@dataclass(frozen=True)
class Labelled:
    events: ak.Array
    truth: Truth
    detector: Detector

    @classmethod
    def of(cls, events: ak.Array, detector: Detector) -> "Labelled":
        events, _ = as_events(events, detector)
        return cls(events, label_truth(events, detector), detector)

    def indexed(self) -> tuple[Index, Tracks, np.ndarray]:
        """The pipeline's start, and each indexed hit's row in the truth."""
        batch = batch_of(self.events)
        index = build_index(select_device("cpu"), self.detector, batch)
        return index, project_tracks(index, batch), index.tags[:, SOURCE]


@dataclass(frozen=True)
class Split:
    detector: Detector
    training: list[Labelled]
    validation: list[Labelled]
    samples: list[Sample]


def _chunks(events: ak.Array, detector: Detector) -> Iterator[Labelled]:
    chunk = np.cumsum(ak.to_numpy(ak.num(events["hits"]))) // CHUNK_HITS
    return (Labelled.of(events[chunk == number], detector) for number in np.unique(chunk))


def read_split(
    paths: Iterable[str],
    detector: Detector | str | Path | None,
    tracks: str,
    max_events: int | None,
    share: float,
    seed: int,
) -> Split:
    """Holds out `share` of each file's events for validation."""
    random, found = np.random.default_rng(seed), None
    training: list[Labelled] = []
    validation: list[Labelled] = []
    samples: list[Sample] = []
    for path in paths:
        left = None if max_events is None else max_events - sum(sample.events for sample in samples)
        if left == 0:
            break
        with open_source(path, detector, tracks) as source:
            if found not in (None, source.detector):
                raise InputError(
                    f"{path} is from {source.detector.name}, unlike the files before it; train on one detector"
                )
            found, events = source.detector, source.read(0, left, truth=True)
        held_out = random.permutation(len(events)) < np.ceil(share * len(events))
        training += _chunks(events[~held_out], found)
        validation += _chunks(events[held_out], found)
        samples.append(Sample(file=Path(path).name, events=len(events)))
    if found is None:
        raise InputError("there are no events to train on")
    return Split(found, training, validation, samples)
