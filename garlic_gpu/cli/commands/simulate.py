"""`garlic-gpu simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from garlic_gpu.cli.options import OverwriteOption, QuietOption

GUN, LAYERS = "Gun", "Layers of the stack or barrel"


def _spread(text: str, default: str | bool) -> typer.models.OptionInfo:
    return typer.Option(metavar="X|LOW:HIGH", help=text, show_default=default, rich_help_panel=GUN)


def _thickness(text: str, default: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="MM", help=text, show_default=default, rich_help_panel=LAYERS)


def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.parquet", help="The table to write.")],
    detector: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="stack or barrel (the leakage paper's) for a layer table; a detector or description for a hit table.",
        ),
    ] = "stack",
    events: Annotated[int, typer.Option("--events", "-n", metavar="N", min=1, help="How many.")] = 100,
    jets: Annotated[bool, typer.Option("--jets", help="Pythia's Z to u, d or s quarks, in place of the gun.")] = False,
    energy: Annotated[str | None, _spread("Kinetic, GeV. With --jets, in the centre of mass (91.2).", False)] = None,
    particle: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Geant4's name.", show_default="e-; gamma in a detector", rich_help_panel=GUN
        ),
    ] = None,
    log_energy: Annotated[
        bool, typer.Option("--log-energy", help="Uniform in the energy's logarithm.", rich_help_panel=GUN)
    ] = False,
    theta: Annotated[
        str | None,
        _spread("From the layers' normal; in a detector, from the beam. In rad, or as 0:50deg.", "0; all the detector"),
    ] = None,
    phi: Annotated[str | None, _spread("Azimuth, in rad or as 0:30deg.", "all; 0 in the stack")] = None,
    tungsten: Annotated[float | None, _thickness("A thin absorber plate.", "2.24")] = None,
    silicon: Annotated[float | None, _thickness("A sensor.", "0.32")] = None,
    gap: Annotated[float | None, _thickness("Resin around a sensor.", "0; 1.19 in the barrel")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Give each sample its own.")] = 1,
    command: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="For Geant4, such as '/run/setCut 0.1 mm'. May be repeated."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Geant4 processes.", show_default="one per core")
    ] = None,
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
) -> None:
    """Simulate showers or jets with Geant4. An interrupted run resumes when the command is repeated."""
    from garlic_gpu.cli.progress import console, progress_bar
    from garlic_gpu.simulation import request

    with progress_bar("Simulating", quiet) as progress:
        path = request.simulate(
            output,
            detector,
            events=events,
            particle=particle,
            energy=energy,
            log_energy=log_energy,
            theta=theta,
            phi=phi,
            jets=jets,
            tungsten=tungsten,
            silicon=silicon,
            gap=gap,
            seed=seed,
            commands=command or (),
            workers=workers,
            overwrite=overwrite,
            progress=progress,
        )
    if not quiet:
        console.print(f"Wrote {events:,} events to {path}")


def register(app: typer.Typer) -> None:
    app.command()(simulate)
