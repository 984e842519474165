"""What `evaluate` returns, and its two files."""

import json
import math
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from garlic_gpu.atomic import atomic_write, check_target
from garlic_gpu.errors import GarlicError
from garlic_gpu.evaluation.curves import photon_curves, pi0_fit, pi0_peak
from garlic_gpu.evaluation.losses import summarise_losses
from garlic_gpu.evaluation.metrics import counts, standard_errors, summarise
from garlic_gpu.evaluation.report import full_report, summary_table
from garlic_gpu.plots.page import table_html

FORMAT, FORMAT_VERSION = "garlic-gpu metrics", 1
REPORT, METRICS = "report.html", "metrics.json"


def check_output(folder: str | Path, overwrite: bool) -> None:
    folder = Path(folder).expanduser()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise GarlicError(f"{nearest} is a file; name a folder for {REPORT} and {METRICS}")
    for name in REPORT, METRICS:
        check_target(folder / name, overwrite)


def _plain(value: Any) -> Any:
    """As JSON can hold it: lists for arrays, and None for NaN."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return [_plain(item) for item in value.tolist()]
    if isinstance(value, float):
        return round(float(value), 4) if math.isfinite(value) else None
    return value


def _metrics_of(matches: ak.Array) -> dict[str, Any]:
    curves = {name: asdict(curve) for name, curve in photon_curves(matches).items()}
    return {
        **counts(matches),
        **summarise(matches),
        "errors": standard_errors(matches),
        "pi0_mass": pi0_peak(matches),
        "curves": curves,
    }


@dataclass(frozen=True, repr=False)
class Evaluation:
    matches: ak.Array
    """A row per event: each true photon and each cluster beside its truth, for plots of your own."""
    compared: dict[str, ak.Array]
    """The same for each compared table."""
    inputs: list[str]
    provenance: dict[str, Any]

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The contents of `metrics.json`."""
        figures = {
            **_metrics_of(self.matches),
            "pi0_fit": pi0_fit(self.matches),
            "losses": summarise_losses(self.matches["losses"]),
            "compare": {name: _metrics_of(matches) for name, matches in self.compared.items()},
        }
        stamp = {"format": FORMAT, "format_version": FORMAT_VERSION}
        return {**stamp, **_plain(figures), "inputs": self.inputs, "provenance": self.provenance}

    def write(self, folder: str | Path, overwrite: bool = False) -> None:
        check_output(folder, overwrite)
        folder = Path(folder).expanduser()
        with atomic_write(folder / METRICS) as draft:
            draft.write_text(json.dumps(self.metrics, indent=1) + "\n")
            full_report(self.metrics, self.matches, self.compared).write(folder / REPORT)

    def __repr__(self) -> str:
        header, rows = summary_table(self.metrics)
        width = max(14, *map(len, header))
        return "\n".join(
            f"{name:<22}" + "".join(f"  {cell:>{width}}" for cell in cells) for name, *cells in [header, *rows]
        )

    def _repr_html_(self) -> str:
        return table_html(*summary_table(self.metrics))
