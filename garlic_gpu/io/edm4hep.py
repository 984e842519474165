"""Events from EDM4hep's collections."""

import awkward as ak
import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io import contents
from garlic_gpu.io.checks import Place, check_hits, check_limit
from garlic_gpu.io.edm4hep_hits import read_cells
from garlic_gpu.io.edm4hep_tracks import read_tracks
from garlic_gpu.io.edm4hep_truth import read_truth
from garlic_gpu.io.events import HITS, TRACKS, build_events, mark_validated
from garlic_gpu.io.jagged import Jagged, merge
from garlic_gpu.io.recognition import recognise, simulated_collections
from garlic_gpu.io.references import collection_counts, holds, identities
from garlic_gpu.io.source import Source
from garlic_gpu.io.store import Store


class Edm4hepSource(Source):
    def __init__(self, store: Store, detector: Detector | None, tracks: str, first_entry: int = 0) -> None:
        self._store, self._first_entry = store, first_entry
        self.name, self.n_events, self.tracks = store.name, store.n_events, tracks
        self.detector = recognise(store, detector)
        self.collections = self._hit_collections()
        """The hit collections that are read, in order."""
        if tracks == "file":
            self._require_tracks()

    def _hit_collections(self) -> tuple[str, ...]:
        store, names = self._store, self.detector.collections
        missing = [name for name in names.hits if not holds(store, name)]
        if not missing:
            return names.hits + tuple(name for name in names.extra_hits if holds(store, name))
        simulated = simulated_collections(store, self.detector)
        if simulated and self.tracks == "truth":
            return simulated
        if len(missing) == len(names.hits):
            raise InputError(
                f"{self.name} holds only simulated hits, of detector '{self.detector.name}'; pass --tracks truth "
                "to digitise them and make tracks from the particles"
            )
        raise InputError(
            f"{self.name} lacks {', '.join(missing)}, so photons there would be lost. Keep all ECAL collections, or "
            "pass --detector with a description that lists only those in the file"
        )

    def _require_tracks(self) -> None:
        name = self.detector.collections.tracks
        if holds(self._store, name):
            return
        others = contents.collections_of(self._store, contents.TRACKS)
        raise InputError(
            f"{self.name} lacks the track collection {name}, so electrons and hadrons would pass as photons. Pass "
            "--tracks none to accept that, or --tracks truth to make tracks from the particles"
            + (f"; or name one of {', '.join(others)} in a detector file" if others else "")
        )

    def _counts(self, start: int, stop: int) -> np.ndarray:
        counts = np.sum([collection_counts(self._store, name, start, stop) for name in self.collections], axis=0)
        check_limit(counts, "hits", Place(self.name, start))
        return counts

    def hit_counts(self) -> np.ndarray:
        return self._counts(0, self.n_events)

    def _read(self, start: int, stop: int, truth: bool) -> ak.Array:
        store, detector = self._store, self.detector
        place = Place(self.name, self._first_entry + start)
        self._counts(start, stop)
        hits = merge([read_cells(store, name, detector, start, stop) for name in self.collections], HITS)
        check_hits(hits, detector, place)
        lists = {"hits": hits, "tracks": Jagged.empty(stop - start, TRACKS)}
        track_ids = None
        if self.tracks == "file":
            tracks = read_tracks(store, detector.collections.tracks, start, stop)
            check_limit(tracks.counts, "tracks", place)
            lists["tracks"] = tracks if tracks["usable"].all() else tracks.select(tracks["usable"])
            track_ids = identities(store, detector.collections.tracks, start, stop) if truth else None
        if truth:
            parts = [identities(store, name, start, stop) for name in self.collections]
            hit_ids = merge(parts, {"index": np.int64, "id": np.uint32})
            lists |= read_truth(store, detector, hit_ids, track_ids, start, stop)
        entry = np.arange(start, stop) + self._first_entry
        run, event = self._header(start, stop, entry)
        events = build_events(detector, lists, file=self.name, entry=entry, run=run, event=event, tracks=self.tracks)
        return mark_validated(events, detector)

    def _header(self, start: int, stop: int, entry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        run, event = np.zeros_like(entry), entry.copy()
        if all(member in self._store.members("EventHeader") for member in ("runNumber", "eventNumber")):
            header = self._store.read("EventHeader", {"run": "runNumber", "event": "eventNumber"}, start, stop)
            present = header.counts > 0
            rows = header.offsets[:-1][present]
            run[present], event[present] = header["run"][rows], header["event"][rows]
        return run, event

    def close(self) -> None:
        self._store.close()
