"""`garlic-gpu evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from garlic_gpu.cli import options
from garlic_gpu.errors import ConfigError


def _named_tables(arguments: list[str]) -> dict[str, list[str]]:
    tables: dict[str, list[str]] = {}
    for argument in arguments:
        name, _, table = argument.partition("=")
        if not name.strip() or not table:
            raise ConfigError(f"--compare {argument}: write NAME=TABLE, such as pandora=pandora.parquet")
        tables.setdefault(name.strip(), []).append(table)
    return tables


def evaluate(
    inputs: options.InputsArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for report.html and metrics.json.")
    ],
    compare: Annotated[
        list[str] | None,
        typer.Option(
            "--compare",
            metavar="NAME=TABLE",
            help="A photon table of the same events, made with --hits. Repeat it; tables of one name are joined.",
        ),
    ] = None,
    detector: options.DetectorOption = None,
    preset: options.PresetOption = None,
    config: options.ConfigOption = None,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
    threads: options.ThreadsOption = None,
    tracks: options.TracksOption = "file",
    max_events: options.MaxEventsOption = None,
    overwrite: options.OverwriteOption = False,
    quiet: options.QuietOption = False,
) -> None:
    """Measure performance against the simulation's truth, and write a report."""
    tables = _named_tables(compare or [])

    from garlic_gpu import evaluation
    from garlic_gpu.cli.progress import console, progress_bar

    with progress_bar("Events", quiet) as progress:
        result = evaluation.evaluate(
            inputs,
            output,
            compare=tables,
            detector=detector,
            tracks=tracks,
            max_events=max_events,
            overwrite=overwrite,
            progress=progress,
            preset=preset,
            config=config,
            model=model,
            device=device,
            threads=threads,
        )
    if not quiet:
        print(result)
        console.print(f"Wrote report.html and metrics.json in {output}")


def register(app: typer.Typer) -> None:
    app.command()(evaluate)
