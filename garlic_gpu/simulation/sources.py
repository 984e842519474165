"""The particles that start an event: a gun's one, or Pythia's jets."""

from dataclasses import dataclass, replace

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import GarlicError
from garlic_gpu.simulation.job import Gun, Jets

STABLE, DECAYED, PARTON = 1, 2, 3  # generatorStatus
PI0, PHOTON, Z_BOSON = 111, 22, 23
PYTHIA_SETTINGS = (
    "Print:quiet = on",
    "Beams:idA = 11",
    "Beams:idB = -11",
    "PDF:lepton = off",
    "WeakSingleBoson:ffbar2gmZ = on",
    "23:onMode = off",
    "23:onIfAny = 1 2 3",
    "ParticleDecays:limitCylinder = on",
)
PYTHIA_SEEDS = 900_000_000


@dataclass
class Particle:
    pdg: int
    status: int
    charge: float
    parent: int
    momentum: np.ndarray
    mass: float
    vertex: np.ndarray
    endpoint: np.ndarray


def draw(gun: Gun, random: np.random.Generator, isotropic: bool = False) -> tuple[float, float, float]:
    """Kinetic energy, theta and phi."""
    low, high = gun.energy
    share = random.random()
    energy = low * (high / low) ** share if gun.log_energy else low + (high - low) * share
    theta = np.arccos(random.uniform(*np.cos(gun.theta[::-1]))) if isotropic else random.uniform(*gun.theta)
    return energy, theta, random.uniform(*gun.phi)


def direction(theta: float, phi: float) -> np.ndarray:
    """From the polar angle and azimuth."""
    return np.array([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])


def two_photon_decay(parent: Particle, random: np.random.Generator) -> list[Particle]:
    """The parent and its photons. Left to Geant4, the photons would have no truth of their own."""
    energy = np.hypot(np.linalg.norm(parent.momentum), parent.mass)
    at_rest = parent.mass / 2 * direction(np.arccos(random.uniform(-1, 1)), random.uniform(0, 2 * np.pi))
    first = at_rest + parent.momentum * (at_rest @ parent.momentum / (parent.mass * (energy + parent.mass)) + 0.5)
    photons = (
        Particle(PHOTON, STABLE, 0, 0, p, 0, parent.vertex, parent.vertex) for p in (first, parent.momentum - first)
    )
    return [replace(parent, status=DECAYED), *photons]


class JetSource:
    """Pythia decays what is short-lived and, in front of the ECAL, K0S and hyperons. Geant4 decays the rest."""

    def __init__(self, jets: Jets, detector: Detector) -> None:
        import pythia8mc

        self._pythia = pythia8mc.Pythia("", False)
        limits = f"ParticleDecays:xyMax = {detector.barrel.inner_radius}", f"ParticleDecays:zMax = {detector.endcap.z}"
        accepted = all(map(self._pythia.readString, (*PYTHIA_SETTINGS, *limits, f"Beams:eCM = {jets.energy}")))
        if not (accepted and self._pythia.init()):
            raise GarlicError("Pythia could not start; install 'garlic-gpu[simulation]' again")

    def event(self, random: np.random.Generator) -> list[Particle]:
        """The boson, then the hadrons and their decay products. The parton shower is left out."""
        while True:
            self._pythia.rndm.init(int(random.integers(1, PYTHIA_SEEDS)))
            if self._pythia.next():
                break
        record = self._pythia.event
        particles: list[Particle] = []
        place: dict[int, int] = {}
        for index in range(record.size()):
            each = record[index]
            is_boson = each.id() == Z_BOSON and not particles
            if not (is_boson or each.isFinal() or each.isHadron() or each.status() <= -91) or each.isParton():
                continue
            parent = -1 if is_boson else place.get(each.mother1(), 0)
            status = PARTON if is_boson else STABLE if each.isFinal() else DECAYED
            momentum = np.array([each.px(), each.py(), each.pz()])
            vertex = np.array([each.xProd(), each.yProd(), each.zProd()])
            endpoint = vertex if each.isFinal() else np.array([each.xDec(), each.yDec(), each.zDec()])
            place[index] = len(particles)
            particles.append(Particle(each.id(), status, each.charge(), parent, momentum, each.m(), vertex, endpoint))
        return particles
