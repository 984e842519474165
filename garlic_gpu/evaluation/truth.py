"""Which particle made which hit, and which generated photons a reconstruction should have found."""

from dataclasses import dataclass
from enum import IntEnum

import awkward as ak
import numpy as np
import scipy.sparse

from garlic_gpu.compute import select_device
from garlic_gpu.detector.description import Detector
from garlic_gpu.detector.geometry import face_normals, pack_geometry
from garlic_gpu.detector.helix import extrapolate
from garlic_gpu.errors import InputError
from garlic_gpu.evaluation.columns import group_of, nearest_distance
from garlic_gpu.io.events import HELIX
from garlic_gpu.io.jagged import Jagged

FACE_TOLERANCE = 0.01  # mm: a single-precision point on the front face may round to either side


class Kind(IntEnum):
    """What a particle counts as. All that descends from a generated photon counts as a photon."""

    PHOTON = 0
    ELECTRON = 1
    CHARGED_HADRON = 2
    NEUTRAL_HADRON = 3
    OTHER = 4


PHOTON, ELECTRON, CHARGED_HADRON, NEUTRAL_HADRON, OTHER = Kind


@dataclass(frozen=True)
class Truth:
    """Flat columns over all particles of some events. Hits and particles are numbered through all the events."""

    hit_offsets: np.ndarray
    particle_offsets: np.ndarray
    deposit: scipy.sparse.csr_array
    """Hits x particles, GeV, credited to the particle that entered the ECAL."""
    deposited: np.ndarray
    """The sum of `deposit` over hits."""
    event: np.ndarray
    parent: np.ndarray
    """-1 for none."""
    kind: np.ndarray
    pdg: np.ndarray
    tracked: np.ndarray
    energy: np.ndarray
    vertex: np.ndarray
    direction: np.ndarray
    is_aimed_photon: np.ndarray
    """A generated photon that heads for the ECAL, whether or not it converts on the way."""
    is_true_photon: np.ndarray
    """A generated photon that reaches the ECAL unconverted."""
    impact: np.ndarray
    """Where an aimed photon's line meets the front face; NaN for other particles, as are the distances."""
    track_distance: np.ndarray
    """From a true photon's impact to the nearest track's, mm; infinite without tracks."""
    photon_distance: np.ndarray
    """From a true photon's impact to the nearest other one's, mm; infinite if it is alone."""

    @property
    def n_events(self) -> int:
        return len(self.hit_offsets) - 1

    def held_by(self, hit_cluster: np.ndarray, n_clusters: int) -> scipy.sparse.csr_array:
        """Clusters x particles, GeV, given each hit's cluster (numbered through all the events) or -1."""
        links = self.deposit.tocoo()
        cluster = hit_cluster[links.row]
        used = cluster >= 0
        return scipy.sparse.csr_array(
            (links.data[used], (cluster[used], links.col[used])), shape=(n_clusters, len(self.pdg))
        )

    def kind_of(self, particle: np.ndarray) -> np.ndarray:
        """As `kind[particle]`, with OTHER for -1."""
        return np.append(self.kind, np.int8(OTHER))[particle]


def leading_particle(deposit: scipy.sparse.csr_array) -> np.ndarray:
    """The particle that gave most to each row (a hit or a cluster): the first on a tie, and -1 for pure noise."""
    row = group_of(deposit.indptr)
    most = np.zeros(deposit.shape[0])
    np.maximum.at(most, row, deposit.data)
    leads = np.flatnonzero(deposit.data == most[row])
    particle = np.full(len(most), deposit.shape[1])
    np.minimum.at(particle, row[leads], deposit.indices[leads].astype(particle.dtype))
    return np.where(most > 0, particle, -1)


def label_truth(events: ak.Array, detector: Detector) -> Truth:
    """The truth of events that were read with `truth=True`."""
    if not {"particles", "deposits"} <= set(events.fields):
        raise InputError("these events hold no truth; read them with truth=True")
    hits, tracks, particles, links = (
        Jagged.from_awkward(events[name]) for name in ("hits", "tracks", "particles", "deposits")
    )
    event, pdg, status = particles.events(), particles["pdg"], particles["status"]
    parent = np.where(particles["parent"] >= 0, particles["parent"] + particles.offsets[event], -1)
    vertex, momentum = particles.vectors("vertex."), particles.vectors("p")
    size = np.linalg.norm(momentum, axis=1)
    direction = momentum / np.where(size > 0, size, 1)[:, None]

    born_inside = is_behind_face(vertex, detector)
    generated, entering = _ancestors(parent, (status == 0) & (parent >= 0), born_inside)
    deposit = _deposit(hits, particles, links, entering)

    impact = np.full_like(vertex, np.nan)
    photons = np.flatnonzero((pdg == 22) & (status == 1) & (size > 0) & ~born_inside)
    impact[photons] = line_impact(vertex[photons], direction[photons], detector)
    is_aimed = ~np.isnan(impact[:, 0])
    is_true = is_aimed & is_behind_face(particles.vectors("endpoint."), detector)

    track_distance, photon_distance = np.full((2, len(pdg)), np.nan)
    track_distance[is_true] = nearest_distance(impact[is_true], event[is_true], *_track_impacts(tracks, detector))
    photon_distance[is_true] = nearest_distance(impact[is_true], event[is_true])
    return Truth(
        hit_offsets=hits.offsets,
        particle_offsets=particles.offsets,
        deposit=deposit,
        deposited=np.bincount(deposit.indices, deposit.data, len(pdg)),
        event=event,
        parent=parent,
        kind=_kinds(pdg, pdg[generated], particles["charge"]),
        pdg=pdg,
        tracked=particles["tracked"],
        energy=np.hypot(size, particles["mass"]),
        vertex=vertex,
        direction=direction,
        is_aimed_photon=is_aimed,
        is_true_photon=is_true,
        impact=impact,
        track_distance=track_distance,
        photon_distance=photon_distance,
    )


def is_behind_face(points: np.ndarray, detector: Detector) -> np.ndarray:
    in_barrel = (points[:, :2] @ face_normals(detector)).max(axis=1) >= detector.barrel.inner_radius - FACE_TOLERANCE
    return in_barrel | (np.abs(points[:, 2]) >= detector.endcap.z - FACE_TOLERANCE)


def line_impact(start: np.ndarray, direction: np.ndarray, detector: Detector) -> np.ndarray:
    """Where lines from inside the tracker meet the front face; NaN for those that leave by the endcap's hole."""
    barrel, endcap, normals = detector.barrel, detector.endcap, face_normals(detector)
    with np.errstate(divide="ignore", invalid="ignore"):
        approach = direction[:, :2] @ normals
        to_barrel = np.where(approach > 0, (barrel.inner_radius - start[:, :2] @ normals) / approach, np.inf).min(1)
        to_endcap = (np.copysign(endcap.z, direction[:, 2]) - start[:, 2]) / direction[:, 2]
        meets_barrel = np.abs(start[:, 2] + to_barrel * direction[:, 2]) <= min(barrel.half_length, endcap.z)
        point = start + np.where(meets_barrel, to_barrel, to_endcap)[:, None] * direction
    point[~meets_barrel & (np.hypot(point[:, 0], point[:, 1]) < endcap.hole_radius)] = np.nan
    return point


def _track_impacts(tracks: Jagged, detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    """A state at the calorimeter is taken as it is; one short of it is extrapolated."""
    points = tracks.vectors()
    short = ~is_behind_face(points, detector)
    states = np.stack([tracks[name][short] for name in HELIX], dtype=np.float32)
    points[short] = extrapolate(select_device("cpu"), pack_geometry(detector), states)[:, :3]
    arrives = is_behind_face(points, detector)
    return points[arrives], tracks.events()[arrives]


def _ancestors(parent: np.ndarray, is_secondary: np.ndarray, born_inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each particle, the generated one that it descends from, and the one that entered the ECAL.

    The latter is the parent of its earliest ancestor born behind the front face, so that back-scatter
    stays with its shower. Each round doubles the number of generations covered.
    """
    itself = np.arange(len(parent))
    ancestor = np.where(is_secondary, parent, itself)
    entering = np.where(is_secondary & born_inside, parent, -1)
    for _ in range(len(parent).bit_length() + 1):
        entering = np.where(entering[ancestor] >= 0, entering[ancestor], entering)
        if not is_secondary[ancestor].any():
            return ancestor, np.where(entering >= 0, entering, itself)
        ancestor = ancestor[ancestor]
    raise InputError("a simulated particle is its own ancestor, so the truth record is damaged")


def _kinds(pdg: np.ndarray, generated_pdg: np.ndarray, charge: np.ndarray) -> np.ndarray:
    is_hadron = np.abs(pdg) > 100
    tests = [(pdg == 22) | (generated_pdg == 22), np.abs(pdg) == 11, is_hadron & (charge != 0), is_hadron]
    return np.select(tests, [PHOTON, ELECTRON, CHARGED_HADRON, NEUTRAL_HADRON], OTHER).astype(np.int8)


def _deposit(hits: Jagged, particles: Jagged, links: Jagged, entering: np.ndarray) -> scipy.sparse.csr_array:
    hit = links["hit"] + np.repeat(hits.offsets[:-1], links.counts)
    particle = entering[links["particle"] + np.repeat(particles.offsets[:-1], links.counts)]
    energy = hits["energy"][hit].astype(float) * links["fraction"]
    return scipy.sparse.csr_array((energy, (hit, particle)), shape=(hits.n_rows, particles.n_rows))
