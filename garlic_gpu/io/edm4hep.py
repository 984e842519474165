"""Events from EDM4hep's collections."""

import awkward as ak
import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io import contents
from garlic_gpu.io.checks import Place, check_finite, check_hits, check_limit
from garlic_gpu.io.edm4hep_hits import read_cells
from garlic_gpu.io.edm4hep_simulated import read_digitised, read_last_points
from garlic_gpu.io.edm4hep_tracks import read_tracks
from garlic_gpu.io.edm4hep_truth import ONLY_TRUTH, particle_collection, read_deposits, read_particles, read_tracked
from garlic_gpu.io.events import HITS, TRACKS, build_events, mark_validated
from garlic_gpu.io.jagged import Jagged, merge
from garlic_gpu.io.recognition import recognise, simulated_collections
from garlic_gpu.io.references import collection_counts, holds, identities
from garlic_gpu.io.source import Source
from garlic_gpu.io.store import Store
from garlic_gpu.io.truth_tracks import with_truth_tracks


class Edm4hepSource(Source):
    def __init__(self, store: Store, detector: Detector | None, tracks: str) -> None:
        self._store = store
        self.name, self.n_events, self.tracks = store.name, store.n_events, tracks
        self.detector = recognise(store, detector)
        self.collections = self._hit_collections()
        """The hit collections that are read, in order."""
        self.digitised = self.collections[0] != self.detector.collections.hits[0]
        if tracks == "file":
            self._require_tracks()

    def _hit_collections(self) -> tuple[str, ...]:
        store, names = self._store, self.detector.collections
        missing = [name for name in names.hits if not holds(store, name)]
        if not missing:
            return names.hits + tuple(name for name in names.optional_hits if holds(store, name))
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
        self._counts(start, stop)
        lists = {"tracks": Jagged.empty(stop - start, TRACKS)}
        particles = self._particle_collection() if truth or self.tracks == "truth" else ""
        if self.digitised:
            known = identities(store, particles, start, stop) if truth else None
            lists["hits"], lists["deposits"] = read_digitised(store, self.collections, detector, known, start, stop)
        else:
            lists["hits"] = merge([read_cells(store, name, detector, start, stop) for name in self.collections], HITS)
            if truth:
                particles, lists["deposits"] = read_deposits(store, detector, self.collections, particles, start, stop)
        file, entry = store.identity(start, stop)
        check_hits(lists["hits"], detector, Place(self.name, int(entry[0]) if len(entry) else 0))

        if self.tracks == "file":
            lists["tracks"] = read_tracks(store, detector, start, stop)
        if particles:
            lists |= self._read_particles(particles, start, stop)
        wanted = {name: rows for name, rows in lists.items() if truth or name in ("hits", "tracks")}
        run, event = self._header(start, stop, entry)
        numbers = {"entry": entry, "run": run, "event": event, "gap_filled": self._gap_filled(start, stop)}
        return mark_validated(build_events(detector, wanted, file=file, tracks=self.tracks, **numbers), detector)

    def _gap_filled(self, start: int, stop: int) -> np.ndarray:
        names = [name for name in self.collections if name in self.detector.collections.gap_hits]
        return sum((collection_counts(self._store, name, start, stop) for name in names), np.zeros(stop - start)) > 0

    def _particle_collection(self) -> str:
        if name := particle_collection(self._store, self.detector):
            return name
        need = "--tracks truth needs them" if self.tracks == "truth" else ONLY_TRUTH
        raise InputError(f"{self.name} has no particles ({' or '.join(self.detector.collections.particles)}); {need}")

    def _read_particles(self, name: str, start: int, stop: int) -> dict[str, Jagged]:
        """`particles`, and `tracks` if those come from them."""
        store, detector = self._store, self.detector
        particles = read_particles(store, name, start, stop)
        if self.tracks == "truth":
            last = read_last_points(store, detector, particles, identities(store, name, start, stop), start, stop)
            particles, tracks = with_truth_tracks(particles, detector, last)
            check_limit(tracks.counts, "tracks", Place(self.name, start))
            check_finite(tracks, tuple(TRACKS), "track", Place(self.name, start))
            return {"particles": particles, "tracks": tracks}
        tracked = np.zeros(particles.n_rows, bool)
        if self.tracks == "file":
            tracked = read_tracked(store, detector, name, start, stop)
        return {"particles": Jagged(particles.offsets, {**particles.columns, "tracked": tracked})}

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
