"""Tracks from particles, for `simulate` and for `--tracks truth`: a perfect tracker with a real one's acceptance."""

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.detector.helix import GEV_PER_TESLA_MM
from garlic_gpu.errors import InputError
from garlic_gpu.io.events import TRACKS
from garlic_gpu.io.jagged import Jagged

MIN_PT = 0.1  # GeV
MAX_TAN_LAMBDA = 8.0  # 7 degrees from the beam
# As shares of the tracking volume: how far out a track may start, and how long it must be.
MAX_START, MIN_LENGTH = 0.7, 0.15


def _helices(position: np.ndarray, momentum: np.ndarray, charge: np.ndarray, field: float) -> np.ndarray:
    pt = np.hypot(momentum[0], momentum[1])
    omega = charge * GEV_PER_TESLA_MM * field / pt
    return np.array([*position, np.arctan2(momentum[1], momentum[0]), omega, momentum[2] / pt])


def with_truth_tracks(particles: Jagged, detector: Detector, last: np.ndarray | None = None) -> tuple[Jagged, Jagged]:
    """The particles with `tracked` set, and their tracks.

    `last` (6 x particles) is each one's position and momentum at its last tracker hit, NaN where it has none.
    Without it the helix starts at the vertex, and knows nothing of the energy lost on the way.
    As in real tracking, a particle that decays or interacts before the ECAL still has a track that points there.
    """
    if detector.field == 0:
        raise InputError(f"detector '{detector.name}' has no field, so tracks have no momentum; pass --tracks none")
    vertex, endpoint, momentum = (particles.vectors(prefix).T for prefix in ("vertex.", "endpoint.", "p"))
    pt, radius = np.hypot(momentum[0], momentum[1]), detector.barrel.inner_radius
    tracked = (
        (np.abs(particles["charge"]) > 0.9)  # not a quark
        & (pt > MIN_PT)
        & (np.abs(momentum[2]) < MAX_TAN_LAMBDA * pt)
        & (np.hypot(vertex[0], vertex[1]) < MAX_START * radius)
        & (np.abs(vertex[2]) < MAX_START * detector.endcap.z)
        & (np.linalg.norm(endpoint - vertex, axis=0) > MIN_LENGTH * radius)
        & endpoint.any(0)  # the endpoint of a particle that Geant4 never moved is left at the origin
    )
    first = np.vstack([vertex, momentum])[:, tracked]
    outer = first if last is None else np.where(np.isnan(last[0, tracked]), first, last[:, tracked])
    charge = particles["charge"][tracked]
    states = [_helices(state[:3], state[3:], charge, detector.field) for state in (outer, first)]
    columns = dict(zip(TRACKS, np.vstack(states), strict=True))
    tracks = Jagged.from_rows(particles.n_events, particles.events()[tracked], columns).typed(TRACKS)
    return Jagged(particles.offsets, {**particles.columns, "tracked": tracked}), tracks
