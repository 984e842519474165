"""Validated settings and the presets. Defaults of the paper's stages are the paper's numbers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from garlic_gpu.errors import ConfigError
from garlic_gpu.settings import Settings, read_toml

Preset = Literal["best", "paper"]


class Growth(Settings):
    iterations: int = Field(default=5, ge=0, le=30)
    distance_cells: float = Field(default=1.4, gt=0, le=5)
    """How far across, in cells, a hit may lie from a hit of the cluster."""
    layers: int = Field(default=1, ge=0, le=5)
    """How many layers before or behind it may lie."""


class ElectronGrowth(Growth):
    distance_cells: float = Field(default=1.9, gt=0, le=5)
    """How far across, in cells, a hit may lie from a hit of the cluster."""


class ElectronVeto(Settings):
    growth: ElectronGrowth = ElectronGrowth()
    radius_mm: float = Field(default=40.0, gt=0, le=200)
    """Only hits this close to the core's axis may join."""
    min_core_fraction: float = Field(default=0.25, ge=0, le=1)
    """A core with less than this share of the track's momentum is not grown."""
    window_sigmas: float = Field(default=2.5, ge=0, le=10)
    """Energy and momentum are consistent within this many resolutions."""
    window_fraction: float = Field(default=0.05, ge=0, le=1)
    """Added to that resolution in quadrature, for hits that the cluster misses."""


class TrackVeto(Settings):
    distance_mm: float = Field(default=10.0, ge=0, le=50)


class Preclusters(Settings):
    distance_mm: float = Field(default=50.0, gt=0, le=200)
    min_hits: int = Field(default=5, ge=1)


class Seeds(Settings):
    max_depth_x0: float = Field(default=7.8, gt=0)
    """Seeds use the pseudo-layers down to this depth at normal incidence: twelve in ILD."""
    min_hit_mips: float = Field(default=2.5, ge=0)
    bin_cells: float = Field(default=1.0, ge=0.5, le=4)
    centre_bins: Literal[1, 3, 5] = 3
    """Side of the square of bins that is averaged around the highest."""
    radius_mm: float = Field(default=15.0, gt=0, le=50)
    min_hits: int = Field(default=2, ge=1)


class Cores(Settings):
    radius_cells: float = Field(default=1.5, gt=0, le=5)
    overlap_factor: float = Field(default=3.0, ge=1, le=6)
    """Widens the cylinder for hits behind the gap between barrel and endcap."""
    first_stack_x0: float = Field(default=13.0, gt=0)
    """Depth of the first stack at normal incidence: twenty layers in ILD."""
    first_gap_layers: int = Field(default=3, ge=1, le=60)
    second_gap_layers: int = Field(default=2, ge=1, le=60)
    early_depth_x0: float = Field(default=10.0, gt=0)
    min_early_hits: int = Field(default=5, ge=0)
    """Hits within `early_depth_x0` that a core needs to go on into the second stack."""


class ClusterCuts(Settings):
    track_distance_cells: float = Field(default=1.5, ge=0, le=20)
    min_energy_gev: float = Field(default=0.15, ge=0)


class Merging(Settings):
    distance_cells: float = Field(default=1.5, gt=0, le=5)
    layer_fraction: float = Field(default=0.75, ge=0, le=1)


class Resolution(Settings):
    """Of the plain sum of hits, for E/p and for the errors of preset `paper`."""

    stochastic: float = Field(default=0.17, gt=0, le=1)
    constant: float = Field(default=0.01, ge=0, le=1)


class Best(Settings):
    """Preset `best`. What its networks were trained with is fixed in the code, not here."""

    min_seed_score: float = Field(default=0.03, ge=0.001, le=1)
    """A peak with a lower score is given no hits."""
    min_hit_probability: float = Field(default=0.7, ge=0.05, le=0.95)
    """Of being some photon's, for a hit to be listed as one's. The energy weighs every hit by its probability."""
    min_energy_gev: float = Field(default=0.1, ge=0)
    min_electron_score: float = Field(default=0.5, ge=0, le=1)


class Conversions(Settings):
    min_radius_mm: float = Field(default=10.0, ge=0)
    min_impact_mm: float = Field(default=0.04, ge=0)
    """One track at least must miss the beam by this much, or both may have come from the collision."""
    max_gap_mm: float = Field(default=3.5, gt=0)
    """Between the two circles, where they are nearest."""
    max_z_gap_mm: float = Field(default=5.0, gt=0)
    max_angle: float = Field(default=0.05, gt=0, le=1)
    """Between the two tracks at the vertex, and between their sum and the line from the origin, rad."""


class Pi0s(Settings):
    max_chi2: float = Field(default=9.0, gt=0)
    position_error_mm: float = Field(default=1.5, gt=0)
    """Of a 1 GeV photon; it falls with the root of the energy."""


class Config(Settings):
    format_version: Literal[1] = 1
    preset: Preset = "best"
    min_score: float = Field(default=0.5, ge=0, le=1)
    """A cluster is a photon if its score is at least this. Lower is more efficient, higher is purer."""
    electron_veto: ElectronVeto = ElectronVeto()
    track_veto: TrackVeto = TrackVeto()
    preclusters: Preclusters = Preclusters()
    seeds: Seeds = Seeds()
    cores: Cores = Cores()
    growth: Growth = Growth()
    cluster_cuts: ClusterCuts = ClusterCuts()
    merging: Merging = Merging()
    resolution: Resolution = Resolution()
    best: Best = Best()
    conversions: Conversions = Conversions()
    pi0s: Pi0s = Pi0s()


def load_config(
    preset: str | None = None, config: Config | Mapping[str, Any] | str | Path | None = None, **overrides: Any
) -> Config:
    """`config` is a Config, a mapping or a TOML file. `preset` and `overrides` win over it unless they are None."""
    source = "settings"
    if isinstance(config, Config):
        values = dict(config)
    elif isinstance(config, str | Path):
        values, source = read_toml(config), str(config)
    elif isinstance(config, Mapping | None):
        values = dict(config or {})
    else:
        raise ConfigError(f"config must be a Config, a mapping or the path of a TOML file, not {type(config).__name__}")
    given = {name: value for name, value in {"preset": preset, **overrides}.items() if value is not None}
    Config.checked(given, "options")
    return Config.checked(values | given, source)
