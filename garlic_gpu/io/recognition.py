"""Which detector a file comes from, by its collections' names and its hits' positions together."""

from functools import cache

import numpy as np

from garlic_gpu.detector.description import Detector, load_detector, shipped_detectors
from garlic_gpu.errors import InputError
from garlic_gpu.io.checks import length_unit, share_on_layers, unit_advice
from garlic_gpu.io.contents import CALIBRATED, SIMULATED, cell_collections, kind_of
from garlic_gpu.io.layers import AGREEMENT, points_of, sample_of
from garlic_gpu.io.references import holds, read_floats
from garlic_gpu.io.store import Store, vector

DESCRIBE = "draft a description with `garlic-gpu inspect --describe`, and pass it with --detector"


@cache
def known_detectors() -> tuple[Detector, ...]:
    return tuple(map(load_detector, shipped_detectors()))


def simulated_collections(store: Store, detector: Detector) -> tuple[str, ...]:
    whole = (names for names in detector.collections.simulated_hits if all(holds(store, name) for name in names))
    return next(whole, ())


def ecal_collections(store: Store, detector: Detector) -> tuple[str, ...]:
    """The detector's calibrated hits that the store holds, or failing those its simulated ones."""
    calibrated = tuple(name for name in detector.collections.hits if holds(store, name))
    return calibrated or simulated_collections(store, detector)


def first_points(store: Store, name: str) -> np.ndarray:
    """Positions (3 x n) from the first event in which a collection has hits, and those just after it."""
    start, step = 0, 1
    while start < store.n_events:
        stop = min(start + step, store.n_events)
        hits = read_floats(store, name, vector("position"), start, stop)
        if hits.n_rows:
            points = points_of(hits, sample_of(hits))
            return points[:, np.isfinite(points).all(0)]
        start, step = stop, min(4 * step, 4096)
    return np.empty((3, 0))


def recognise(store: Store, named: Detector | None = None) -> Detector:
    """The one detector that fits, or an error that says why none does."""
    offered = (named,) if named else known_detectors()
    candidates = {detector: names for detector in offered if (names := ecal_collections(store, detector))}
    if not candidates:
        raise InputError(no_collections(store, named))
    by_names_alone = len(candidates) == 1 and all(map(store.members, next(iter(candidates)).collections.hits))
    if by_names_alone:  # every read checks its hits' positions anyway
        return next(iter(candidates))

    points = {name: first_points(store, name) for name in set().union(*candidates.values())}
    seen = {detector: [points[name] for name in names if points[name].size] for detector, names in candidates.items()}
    fits = [d for d in candidates if all(share_on_layers(sample, d) >= AGREEMENT for sample in seen[d])]
    if fits:
        return fits[0] if len(fits) == 1 else _tell_apart(store, fits, any(seen[detector] for detector in fits))
    for detector in candidates:
        if unit := length_unit(np.hstack(seen[detector]), detector):
            raise InputError(f"{store.name}: {unit_advice(unit)}")
    tried = " or ".join(f"'{detector.name}'" for detector in candidates)
    if named:
        raise InputError(
            f"{store.name}: the hits do not fit detector {tried}. Leave out --detector to have the detector "
            f"recognised, or {DESCRIBE}"
        )
    raise InputError(
        f"{store.name}: unknown detector. Its collections are named as in {tried}, but its hits lie elsewhere; "
        f"{DESCRIBE}"
    )


def _tell_apart(store: Store, fits: list[Detector], has_hits: bool) -> Detector:
    """CLD and CLIC have the same layers in the endcap, where forward particles leave all hits. Only CLIC has a plug."""
    whole = [d for d in fits if d.collections.simulated_hits[:1] == (simulated_collections(store, d),)]
    if whole:  # the simulation's output is there, so a collection that is absent was not merely dropped
        return max(whole, key=lambda detector: len(detector.collections.simulated_hits[0]))
    for detector in fits:
        if any(holds(store, name) for name in detector.collections.extra_hits):
            return detector
    if not has_hits:  # then any of them gives the same: no photons
        return fits[0]
    raise InputError(
        f"{store.name}: its hits fit {' and '.join(detector.name for detector in fits)} alike, since none is in "
        "the barrel; name the detector with --detector"
    )


def no_collections(store: Store, named: Detector | None) -> str:
    cells = cell_collections(store)
    if not cells:
        if any(kind_of(store, name) in (CALIBRATED, SIMULATED) and store.counts(name, 0, store.n_events).any()
               for name in store.lists()):  # fmt: skip
            return (
                f"{store.name} has no ECAL cells: its calorimeter hits are those of a fast simulation, such as "
                "Delphes. garlic-gpu needs full simulation"
            )
        if any(name.startswith("photons_") for name in store.lists()):
            return f"{store.name} is a photon table and has no hits; open it with garlic_gpu.load"
        return f"{store.name} has no calorimeter hits; use a file that keeps the ECAL's hits (REC, not DST)"
    listed = ", ".join(cells[:12])
    if named:
        return (
            f"{store.name} lacks the ECAL hits of detector '{named.name}' ({', '.join(named.collections.hits)}); "
            f"it has {listed}. Leave out --detector to have the detector recognised, or {DESCRIBE}"
        )
    return (
        f"{store.name}: unknown detector. None of {', '.join(shipped_detectors())} keeps its ECAL hits in "
        f"{listed}; {DESCRIBE}"
    )
