"""The description of an ECAL: a polygonal barrel closed by two endcaps, in a solenoid."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from garlic_gpu.errors import ConfigError
from garlic_gpu.settings import Settings, read_toml

SHIPPED = Path(__file__).with_name("descriptions")
MAX_LAYERS = 60  # the kernels keep one bit per layer in a 64-bit word


class Stack(Settings):
    """The layers of one part, front to back."""

    layer_depth: tuple[PositiveFloat, ...] = Field(min_length=4, max_length=MAX_LAYERS)
    """Distance of each silicon mid-plane behind the front face, mm."""
    layer_x0: tuple[NonNegativeFloat, ...]
    """Radiation lengths between each silicon layer and the one before it, at normal incidence."""
    gev_per_mip: tuple[PositiveFloat, ...]
    """Calibrated energy of a hit of one MIP in each layer."""
    photon_response: float = Field(default=1.0, ge=0.5, le=2)
    """What the hits of a 5 GeV photon sum to, over its energy. `best` divides by it, and `simulate` gives it."""

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if not len(self.layer_depth) == len(self.layer_x0) == len(self.gev_per_mip):
            raise ValueError("layer_depth, layer_x0 and gev_per_mip need one value for each layer")
        if any(front >= back for front, back in pairwise(self.layer_depth)):
            raise ValueError("layer_depth must rise from front to back")
        return self


class Barrel(Stack):
    sides: int = Field(ge=4, le=32)
    phi0: float = 0.0
    """Azimuth of the normal of one face, rad."""
    inner_radius: float = Field(ge=50)
    """Distance of the front faces from the beam axis, mm."""
    half_length: PositiveFloat


class Endcap(Stack):
    z: PositiveFloat
    """Position of the front face, mm."""
    hole_radius: NonNegativeFloat
    outer_radius: PositiveFloat
    """Distance of the outer edges from the beam axis, mm."""

    @model_validator(mode="after")
    def _check_radii(self) -> Self:
        if self.hole_radius >= self.outer_radius:
            raise ValueError("hole_radius must be less than outer_radius")
        return self


class Collections(Settings):
    """Names in EDM4hep files."""

    hits: tuple[str, ...] = Field(min_length=1)
    """Calibrated ECAL hits, in the order that `hit_photon` follows. A file must hold them all."""
    extra_hits: tuple[str, ...] = ()
    """Further hits, which follow where a file holds them. Each is given to the nearest layer."""
    gap_hits: tuple[str, ...] = ()
    """Estimates of the energy lost between sensors, which come last where a file holds them."""
    simulated_hits: tuple[tuple[str, ...], ...] = ()
    """Sets of simulated hits for `--tracks truth`. The first set that a file holds whole is digitised."""
    tracks: str
    particles: tuple[str, ...] = ("MCParticles", "MCParticle")
    """The first of these that a file holds is taken."""
    hit_links: str = "CalohitMCTruthLink"
    """Links from hits to particles. Without them, the simulated hits give the truth."""
    track_links: tuple[str, ...] = ()
    """Links from tracks to particles; the first of these that a file holds is taken."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for names in (self.hits + self.optional_hits, *self.simulated_hits):
            if not names or len(set(names)) < len(names):
                raise ValueError("a list of hit collections must name at least one, and none twice")
        return self

    @property
    def optional_hits(self) -> tuple[str, ...]:
        return self.extra_hits + self.gap_hits


class Detector(Settings):
    format_version: Literal[1] = 1
    name: str = Field(min_length=1)
    field: NonNegativeFloat
    """Uniform field along +z, tesla."""
    cell_size: float = Field(ge=1, le=30)
    """Side of a square cell, mm."""
    moliere_radius: PositiveFloat
    """Effective Moliere radius, mm."""
    silicon_thickness: PositiveFloat
    threshold: NonNegativeFloat
    """Least energy of a hit, in MIPs."""
    mip_deposit: PositiveFloat | None = None
    """What one MIP leaves in a silicon layer, GeV. By default 0.3 MeV for each mm of silicon."""
    time_window: tuple[float, float] = (-10.0, 100.0)
    """Simulated deposits count within these times after light from the origin arrives, ns."""
    gap_gain: float = Field(default=1.0, ge=1, le=2)
    """What gap hits multiply a photon's energy by, on average. A model makes up for that loss too, so it is undone."""
    barrel: Barrel
    endcap: Endcap
    collections: Collections

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, values: Any) -> Any:
        """Before all else, since a later format's new settings would be reported as misspelt."""
        version = values.get("format_version") if isinstance(values, Mapping) else None
        if isinstance(version, int) and version > 1:
            raise ValueError(
                f"this description has format version {version}, and garlic-gpu reads version 1; upgrade garlic-gpu"
            )
        return values

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if len(self.barrel.layer_depth) != len(self.endcap.layer_depth):
            raise ValueError("barrel and endcap need the same number of layers")
        if self.time_window[0] >= self.time_window[1]:
            raise ValueError("time_window must be [earliest, latest]")
        return self

    @property
    def deposit_per_mip(self) -> float:
        return self.mip_deposit or 3e-4 * self.silicon_thickness

    @property
    def n_layers(self) -> int:
        return len(self.barrel.layer_depth)


def shipped_detectors() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_detector(detector: "str | Path | Detector") -> Detector:
    """A shipped detector by name, or the one that a TOML file describes."""
    if isinstance(detector, Detector):
        return detector
    if str(detector).lower() in shipped_detectors():
        detector = SHIPPED / f"{str(detector).lower()}.toml"
    elif not Path(detector).expanduser().exists():
        raise ConfigError(f"no detector '{detector}': give one of {', '.join(shipped_detectors())} or a TOML file")
    return Detector.checked(read_toml(detector), str(detector))
