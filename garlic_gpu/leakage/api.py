"""`apply` and `train`: layer tables in; energies or a model out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from garlic_gpu.atomic import check_target
from garlic_gpu.compute import select_device
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.leakage.design import REDUCED, Design
from garlic_gpu.leakage.fitting import fit_regressor
from garlic_gpu.leakage.ranges import Spread, parse_range
from garlic_gpu.leakage.regressor import LeakageModel, load_model, shipped_model
from garlic_gpu.leakage.sample import training_sample
from garlic_gpu.leakage.table import concatenate, list_tables, read_layer_table, to_arrow, write_table


def find_model(design: str | Design | None = None, model: str | Path | LeakageModel | None = None) -> LeakageModel:
    """The given model, checked against the design, or else the shipped one."""
    wanted = None if design is None else Design.parse(design)
    if model is None:
        return shipped_model(wanted or REDUCED)
    loaded, name = (model, "the model") if isinstance(model, LeakageModel) else (load_model(model), str(model))
    if wanted and str(wanted) != loaded.card.design:
        raise InputError(f"{name} is for design {loaded.card.design}, not {wanted}; train a model for {wanted}")
    return loaded


def apply(
    table: Any,
    design: str | Design | None = None,
    model: str | Path | LeakageModel | None = None,
    *,
    output: str | Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> dict[str, np.ndarray]:
    """Each shower's `energy` and `energy_error`, in GeV of incident energy, and whether it is `in_range` of the model.

    `table` is a layer table: a Parquet file, or a dict, DataFrame, Arrow table or awkward array with `layer_energy`
    and `theta`. Only the design's layers are looked at. `design` defaults to the model's, or else to 16+8.
    """
    if output is not None:
        output = Path(output).expanduser()
        if output.suffix.lower() != ".parquet":
            raise ConfigError(f"cannot write '{output}': name a .parquet file")
        check_target(output, overwrite, _paths(table, model))
    found, device = find_model(design, model), select_device(device).name
    showers = read_layer_table(table, ("layer_energy", "theta"), used_layers=Design.parse(found.card.design).read)
    if showers.layers not in (None, found.card.layers):
        raise InputError(
            f"{showers.name} is from {showers.layers}, but the model is for {found.card.layers}; "
            "make a model for it with `garlic-gpu leakage train`"
        )
    result = found.estimate(showers["layer_energy"], showers["theta"], device)
    if output is not None:
        stamp = {"model": found.card.model_dump(), "model_sha256": found.sha256, "input": showers.name}
        write_table(output, to_arrow(result, {"format": "leakage result", **stamp}))
    return result


def train(
    tables: Any = None,
    design: str | Design = REDUCED,
    *,
    energy: Spread | None = None,
    theta: Spread | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    seed: int = 1,
    device: str = "auto",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> LeakageModel:
    """Fit our regressor to a layer table, a list or a folder of them, or by default to the packaged spectra.

    `energy` and `theta` narrow the ranges in which the model says that it is valid.
    """
    design, device = Design.parse(design), select_device(device).name
    ranges = parse_range(energy, "energy"), parse_range(theta, "theta")
    sources = training_sample() if tables is None else list_tables(tables)
    if output is not None:
        check_target(Path(output).expanduser(), overwrite, _paths(*sources))
    showers = concatenate([read_layer_table(source) for source in sources])
    model = fit_regressor(showers, design, *ranges, seed=seed, device=device, progress=progress)
    if output is not None:
        model.save(output)
    return model


def _paths(*sources: Any) -> list[Path]:
    return [Path(source).expanduser() for source in sources if isinstance(source, str | Path)]
