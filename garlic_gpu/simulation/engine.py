"""Runs Geant4, one particle at a time. A process can hold one engine in its life."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import geant4_pybind as g4
import numpy as np

from garlic_gpu.errors import ConfigError
from garlic_gpu.simulation.volumes import World

UNPHYSICAL = {"geantino", "chargedgeantino", "GenericIon", "opticalphoton"}
NEUTRON_TIME_LIMIT = "/physics_engine/neutron/timeLimit 100 ns"  # a detector's readout window


@dataclass(frozen=True)
class Shower:
    endpoint: np.ndarray
    """Where the primary particle's track ended."""
    deposits: list[tuple[np.ndarray, np.ndarray]]
    """For each part of the world, its cells' keys and the GeV in each."""


class Engine:
    def __init__(self, build: Callable[[], World], field: float | None, commands: Sequence[str]) -> None:
        """`field` is None for a bare calorimeter, which has no readout window either."""
        self._manager = g4.G4RunManagerFactory.CreateRunManager(g4.G4RunManagerType.Serial)
        self._manager.SetUserInitialization(_Construction(build, field))
        self._manager.SetUserInitialization(g4.FTFP_BERT())
        for command in commands:
            _apply(command)
        self._gun = g4.G4ParticleGun(1)
        self._deposits: list[tuple[np.ndarray, np.ndarray]] = []
        self._manager.SetUserAction(_Generator(self._gun))
        self._manager.SetUserAction(_Readout(self._deposits))
        self._manager.Initialize()
        if field is not None:
            _apply(NEUTRON_TIME_LIMIT)

    def particle(self, name: str) -> tuple[int, float, float]:
        """The PDG code, charge and mass of the particle that Geant4 calls `name`."""
        found = g4.G4ParticleTable.GetParticleTable().FindParticle(name)
        if found is None or found.IsShortLived() or name in UNPHYSICAL:
            raise ConfigError(f"Geant4 cannot shoot '{name}'; give a name such as e-, e+, gamma, mu-, pi+ or neutron")
        return found.GetPDGEncoding(), found.GetPDGCharge(), found.GetPDGMass() / g4.GeV

    def seed(self, random: np.random.Generator) -> None:
        _apply("/random/setSeeds {} {}".format(*random.integers(1, 2**31 - 1, 2)))

    def shoot(self, pdg: int, kinetic_energy: float, start: np.ndarray, direction: np.ndarray) -> Shower:
        self._gun.SetParticleDefinition(g4.G4ParticleTable.GetParticleTable().FindParticle(pdg))
        self._gun.SetParticleEnergy(kinetic_energy * g4.GeV)
        self._gun.SetParticlePosition(g4.G4ThreeVector(*start))
        self._gun.SetParticleMomentumDirection(g4.G4ThreeVector(*direction))
        endpoint = np.array(start, float)
        g4.G4EventManager.GetEventManager().SetUserAction(_FirstTrack(endpoint))
        self._deposits.clear()
        self._manager.BeamOn(1)
        return Shower(endpoint, list(self._deposits))


def _apply(text: str) -> None:
    """Not through ApplyCommand, whose binding drops the status."""
    path, _, parameters = text.strip().partition(" ")
    command = g4.G4UImanager.GetUIpointer().GetTree().FindPath(path) if path.startswith("/") else None
    if command is None or not command.IsAvailable():
        raise ConfigError(f"Geant4 has no command '{path}' that can run before it is initialised")
    if command.DoIt(parameters.strip()) or command.IfCommandFailed():
        raise ConfigError(f"Geant4 refused the parameters of '{text}'")


class _Construction(g4.G4VUserDetectorConstruction):
    def __init__(self, build: Callable[[], World], field: float | None) -> None:
        super().__init__()
        self._build, self._tesla = build, field

    def Construct(self) -> Any:
        self._world = self._build()
        return g4.G4PVPlacement(None, g4.G4ThreeVector(), self._world.volume, "world", None, False, 0)

    def ConstructSDandField(self) -> None:
        for part, (volume, scorer) in enumerate(self._world.readouts):
            detector = g4.G4MultiFunctionalDetector(f"part{part}")
            g4.G4SDManager.GetSDMpointer().AddNewDetector(detector)
            detector.RegisterPrimitive(scorer)
            volume.SetSensitiveDetector(detector)
        if self._tesla:
            self._field = g4.G4GlobalMagFieldMessenger(g4.G4ThreeVector(0, 0, self._tesla * g4.tesla))


class _Generator(g4.G4VUserPrimaryGeneratorAction):
    def __init__(self, gun: Any) -> None:
        super().__init__()
        self._gun = gun

    def GeneratePrimaries(self, event: Any) -> None:
        self._gun.GeneratePrimaryVertex(event)


class _Readout(g4.G4UserEventAction):
    def __init__(self, deposits: list[tuple[np.ndarray, np.ndarray]]) -> None:
        super().__init__()
        self._deposits = deposits

    def EndOfEventAction(self, event: Any) -> None:
        collections = event.GetHCofThisEvent()
        for part in range(collections.GetNumberOfCollections()):
            cells = np.fromiter(collections.GetHC(part), [("key", np.int64), ("energy", np.float64)])
            self._deposits.append((cells["key"], cells["energy"] / g4.GeV))


class _FirstTrack(g4.G4UserTrackingAction):
    """Notes where the primary ends, then steps aside so that the shower's tracks never enter Python."""

    def __init__(self, endpoint: np.ndarray) -> None:
        super().__init__()
        self._endpoint = endpoint

    def PostUserTrackingAction(self, track: Any) -> None:
        position = track.GetPosition()
        self._endpoint[:] = position.x, position.y, position.z
        if track.GetTrackStatus() != g4.G4TrackStatus.fSuspend:
            g4.G4EventManager.GetEventManager().SetUserAction(g4.G4UserTrackingAction())
