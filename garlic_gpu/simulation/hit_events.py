"""Events with truth in a described ECAL. Each generated particle is a Geant4 event, so its deposits are its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import awkward as ak
import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import ConfigError
from garlic_gpu.io.digitise import digitise
from garlic_gpu.io.events import PARTICLES, TRACKS, build_events
from garlic_gpu.io.jagged import Jagged, offsets_of
from garlic_gpu.io.truth_tracks import with_truth_tracks
from garlic_gpu.simulation.engine import Engine
from garlic_gpu.simulation.job import Gun, Jets, Job
from garlic_gpu.simulation.layout import detector_parts
from garlic_gpu.simulation.sources import PI0, STABLE, JetSource, Particle, direction, draw, two_photon_decay
from garlic_gpu.simulation.volumes import build_ecal

NEUTRINOS = {12, 14, 16}
CALIBRATION_ENERGY = 5.0
CALIBRATION_SEED = 2**31  # no job's, and the same for all, so that a detector's tables share one scale
GREATEST_RESCALING = 1.5


@dataclass(frozen=True)
class _Deposits:
    """What one particle left in the barrel (part 0) or the endcaps (part 1)."""

    particle: int
    part: int
    key: np.ndarray
    energy: np.ndarray


class HitSimulator:
    def __init__(self, job: Job, detector: Detector) -> None:
        self._seed, self._detector, self._parts = job.seed, detector, detector_parts(detector)
        self._engine = Engine(lambda: build_ecal(*self._parts), detector.field, job.commands)
        self._source = JetSource(job.source, detector) if isinstance(job.source, Jets) else job.source
        if isinstance(self._source, Gun):
            self._engine.particle(self._source.particle)  # a mistyped name should not wait for the calibration

    def calibrate(self, part: int, photons: int) -> float:
        """The factor on the part's deposits with which photons have its `photon_response`.

        A description gives radiation lengths but no materials, so the sampling fraction is only close to the real one.
        """
        barrel, endcap = self._detector.barrel, self._detector.endcap
        if part:
            radii = endcap.hole_radius + np.array([0.2, 0.6]) * (endcap.outer_radius - endcap.hole_radius)
            theta = tuple(np.arctan2(radii, endcap.z))
        else:
            theta = math.atan2(barrel.inner_radius, 0.7 * min(barrel.half_length, endcap.z)), math.pi / 2
        gun = Gun(particle="gamma", energy=(CALIBRATION_ENERGY,) * 2, theta=theta, phi=(0, 2 * math.pi))
        deposits = [self._event(gun, CALIBRATION_SEED + part, number)[1] for number in range(photons)]
        factor, wanted = 1.0, photons * CALIBRATION_ENERGY * (barrel, endcap)[part].photon_response
        for _ in range(3):  # the factor decides which cells pass the threshold
            hits, _ = digitise(self._detector, self._steps(deposits, [factor, factor]))
            factor *= wanted / max(hits["energy"].sum(dtype=float), 1e-3)
        if not 1 / GREATEST_RESCALING < factor < GREATEST_RESCALING:
            raise ConfigError(
                f"{self._detector.name}: photons in the {('barrel', 'endcap')[part]} give {1 / factor:.3g} of their "
                f"energy, so its gev_per_mip does not fit its layers; multiply it by {factor:.3g}"
            )
        return float(factor)

    def events(self, numbers: range, calibration: Sequence[float]) -> ak.Array:
        generated, deposits = zip(*(self._event(self._source, self._seed, number) for number in numbers), strict=True)
        lists = dict(
            zip(("hits", "deposits"), digitise(self._detector, self._steps(deposits, calibration)), strict=True)
        )
        particles, tracks = _particle_columns(generated), Jagged.empty(len(numbers), TRACKS)
        if self._detector.field:
            particles, tracks = with_truth_tracks(particles, self._detector)
        lists |= {"particles": particles, "tracks": tracks}
        run = np.full(len(numbers), self._seed)
        return build_events(self._detector, lists, run=run, event=np.array(numbers), tracks="truth")

    def _event(self, source: Gun | JetSource, seed: int, number: int) -> tuple[list[Particle], list[_Deposits]]:
        random = np.random.default_rng([seed, number])
        self._engine.seed(random)
        particles = self._fire(source, random) if isinstance(source, Gun) else source.event(random)
        deposits = []
        for index, particle in enumerate(particles):
            if particle.status == STABLE and abs(particle.pdg) not in NEUTRINOS:
                momentum = float(np.linalg.norm(particle.momentum))
                kinetic = math.hypot(momentum, particle.mass) - particle.mass
                shower = self._engine.shoot(particle.pdg, kinetic, particle.vertex, particle.momentum / momentum)
                particle.endpoint = shower.endpoint
                deposits += [_Deposits(index, part, *cells) for part, cells in enumerate(shower.deposits)]
        return particles, deposits

    def _fire(self, gun: Gun, random: np.random.Generator) -> list[Particle]:
        pdg, charge, mass = self._engine.particle(gun.particle)
        kinetic, theta, phi = draw(gun, random, isotropic=True)
        momentum = math.sqrt(kinetic * (kinetic + 2 * mass)) * direction(theta, phi)
        particle = Particle(pdg, STABLE, charge, -1, momentum, mass, np.zeros(3), np.zeros(3))
        return two_photon_decay(particle, random) if pdg == PI0 else [particle]

    def _steps(self, events: Sequence[list[_Deposits]], calibration: Sequence[float]) -> Jagged:
        """As `digitise` takes them."""
        nothing = _Deposits(0, 0, np.empty(0, np.int64), np.empty(0))
        blocks = []
        for each in (nothing, *(each for event in events for each in event)):
            cells = self._parts[each.part].cells(each.key)
            blocks.append(
                {
                    **dict(zip("xyz", cells.position.T, strict=True)),
                    "cell": each.key + (each.part << 32),
                    "layer": cells.layer,
                    "in_endcap": np.full(len(each.key), each.part),
                    "energy": each.energy * calibration[each.part],
                    "particle": np.full(len(each.key), each.particle),
                }
            )
        offsets = offsets_of(np.array([sum(len(each.key) for each in event) for event in events]))
        return Jagged(offsets, {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})


def _particle_columns(events: Sequence[list[Particle]]) -> Jagged:
    rows = [
        (p.pdg, p.status, p.charge, p.parent, *p.momentum, p.mass, *p.vertex, *p.endpoint, False)
        for event in events
        for p in event
    ]
    table = np.array(rows, list(PARTICLES.items()))
    return Jagged(offsets_of(np.array(list(map(len, events)))), {name: table[name] for name in PARTICLES})
