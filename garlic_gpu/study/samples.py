"""Sorts showers into the paper's kinds of sample, by which of their energies and angles are fixed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from garlic_gpu.errors import InputError
from garlic_gpu.leakage.layers import N_LAYERS
from garlic_gpu.leakage.table import BARREL_COLUMNS, Showers, concatenate, list_tables, read_layer_table

LEAST_FIXED, LEAST_SPECTRUM = 20, 100  # showers that make a sample
PAPER_ENERGIES, PAPER_THETA = (20.0, 300.0), np.radians(50.01)


@dataclass(frozen=True)
class Samples:
    """Angles in keys are in rad. A kind with too few showers is empty or None."""

    sizes: list[tuple[str, Showers]]
    """Each table, with its name."""
    stack: Showers | None
    fixed: dict[tuple[float, float], Showers]
    """By energy and angle."""
    spectra: dict[float, Showers]
    """Random energies, by angle."""
    angles: dict[float, Showers]
    """Random angles, by energy."""
    varied: Showers | None
    """Both random, within the paper's ranges."""
    training: Showers | None
    """All with a random energy: what our regressor may learn from."""
    barrel: Showers | None

    @property
    def normal(self) -> dict[float, Showers]:
        """Fixed energies at normal incidence."""
        return {energy: showers for (energy, theta), showers in self.fixed.items() if theta == 0}


def read_samples(tables: Any) -> Samples:
    found = [read_layer_table(source, optional=BARREL_COLUMNS) for source in list_tables(tables)]
    _refuse_repeats(found)
    barrels = [table for table in found if table.layers and table.layers.shape == "barrel"]
    if bare := next((table for table in barrels if not set(BARREL_COLUMNS) <= set(table.columns)), None):
        raise InputError(f"{bare.name} is from a barrel, but lacks some of the columns {', '.join(BARREL_COLUMNS)}")
    stacks = [table for table in found if not (table.layers and table.layers.shape == "barrel")]
    sizes, barrel = [(table.name, table) for table in found], _enough(concatenate(barrels)) if barrels else None
    if not stacks:
        return Samples(sizes, None, {}, {}, {}, None, None, barrel)

    stack = concatenate(stacks)
    energy, theta = stack["true_energy"], stack["theta"]
    energies, thetas = _repeated(energy), _repeated(theta)
    random_energy, random_theta = ~np.isin(energy, energies), ~np.isin(theta, thetas)
    in_paper = (energy >= PAPER_ENERGIES[0]) & (energy <= PAPER_ENERGIES[1]) & (theta <= PAPER_THETA)
    fixed = {(e, t): stack.take((energy == e) & (theta == t)) for e in energies for t in thetas}
    return Samples(
        sizes,
        stack,
        fixed={key: showers for key, showers in fixed.items() if len(showers) >= LEAST_FIXED},
        spectra={t: some for t in thetas if (some := _enough(stack.take(random_energy & (theta == t))))},
        angles={e: some for e in energies if (some := _enough(stack.take(random_theta & (energy == e))))},
        varied=_enough(stack.take(random_energy & random_theta & in_paper)),
        training=_enough(stack.take(random_energy)),
        barrel=barrel,
    )


def _refuse_repeats(tables: list[Showers]) -> None:
    """A shower that stands twice would be tested on after it was trained on."""
    first_seen: dict[bytes, Showers] = {}
    for table in tables:
        if len(table) and not table["layer_energy"].any():
            raise InputError(f"{table.name}: all {N_LAYERS} layers are empty in every row")
        if len(table) and first_seen.setdefault(table["layer_energy"][:2].tobytes(), table) is not table:
            twin = first_seen[table["layer_energy"][:2].tobytes()]
            raise InputError(f"{twin.name} and {table.name} hold the same showers; simulate each with its own --seed")


def _repeated(values: np.ndarray) -> list[float]:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= LEAST_FIXED].tolist()


def _enough(showers: Showers) -> Showers | None:
    return showers if len(showers) >= LEAST_SPECTRUM else None
