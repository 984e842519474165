"""`garlic-gpu inspect`: what a file holds, or a draft of its detector's description."""

import json
from pathlib import Path
from typing import Annotated

import typer

from garlic_gpu.atomic import atomic_write, check_target
from garlic_gpu.cli.options import DetectorOption, OverwriteOption
from garlic_gpu.errors import ConfigError


def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="An EDM4hep file, a URL, a hit table or a photon table.")],
    detector: DetectorOption = None,
    describe: Annotated[
        bool, typer.Option("--describe", help="Print a detector file drafted from the hits, with its guesses marked.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file instead.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Say what a file holds, which detector it matches, and whether reco and train can use it."""
    if describe and (as_json or detector):
        raise ConfigError("--describe drafts a TOML file from the hits alone; leave out --json and --detector")
    if output:
        check_target(output, overwrite, [file])
    if describe:
        from garlic_gpu.io.draft import draft_description

        text = draft_description(file)
    else:
        from garlic_gpu.detector.description import load_detector
        from garlic_gpu.io.inspection import inspect_file, report_text

        report = inspect_file(file, load_detector(detector) if detector else None)
        text = (json.dumps(report, indent=1) if as_json else report_text(report)) + "\n"
    if output is None:
        print(text, end="")
        return
    with atomic_write(output) as draft:
        draft.write_text(text, encoding="utf-8")


def register(app: typer.Typer) -> None:
    app.command()(inspect)
