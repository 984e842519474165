"""What kind of collection a list is, told from its members, since every layout has those."""

from garlic_gpu.io.store import Store

CALIBRATED, SIMULATED, TRACKS, PARTICLES = "calorimeter hits", "simulated calorimeter hits", "tracks", "particles"
TRACKER_HITS = "simulated tracker hits"
_SIGNS = {
    TRACKER_HITS: ("pathLength", "momentum.x"),
    SIMULATED: ("cellID", "energy", "position.x", "contributions_begin"),
    CALIBRATED: ("cellID", "energy", "position.x"),
    TRACKS: ("trackStates_begin",),
    PARTICLES: ("PDG", "generatorStatus"),
}


def kind_of(store: Store, name: str) -> str | None:
    members = store.members(name)
    return next((kind for kind, signs in _SIGNS.items() if all(sign in members for sign in signs)), None)


def collections_of(store: Store, kind: str) -> list[str]:
    return sorted(name for name in store.lists() if kind_of(store, name) == kind)


def cell_collections(store: Store) -> list[str]:
    """Calorimeter hits that are cells. Delphes writes one hit for each track, with no cellID."""
    stop = min(store.n_events, 10)
    cells = []
    for name in collections_of(store, CALIBRATED) + collections_of(store, SIMULATED):
        ids = store.read(name, {"id": "cellID"}, 0, stop)["id"]
        if ids.any() or not len(ids):
            cells.append(name)
    return cells
