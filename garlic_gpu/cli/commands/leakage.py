"""`garlic-gpu leakage`: apply, train and study."""

from pathlib import Path
from typing import Annotated

import typer

from garlic_gpu.cli.options import DeviceOption, OverwriteOption, QuietOption

leakage = typer.Typer(no_args_is_help=True, help="Correct the energy that leaks from a thin ECAL.")

TablesArgument = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[TABLE]...", help="Layer tables or folders of them.", show_default="the packaged showers"),
]
DesignOption = Annotated[str, typer.Option(metavar="N+M", help="The numbers of thin and thick layers.")]
SeedOption = Annotated[int, typer.Option(metavar="N", min=0, max=2**31 - 1, help="For the networks' training.")]


@leakage.command()
def apply(
    table: Annotated[Path, typer.Argument(help="A layer table: Parquet with layer_energy and theta.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.parquet", help="One row per shower.")],
    design: Annotated[
        str | None, typer.Option(metavar="N+M", help="Only its layers are read.", show_default="the model's, else 16+8")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="PATH", help="From `leakage train`.", show_default="the shipped one")
    ] = None,
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
) -> None:
    """Write each shower's incident energy, its error, and whether it is in the model's range."""
    from garlic_gpu.cli.progress import console
    from garlic_gpu.leakage import api

    in_range = api.apply(table, design, model, output=output, overwrite=overwrite, device=device)["in_range"]
    if outside := int((~in_range).sum()):
        valid = api.find_model(design, model).card.validity
        console.print(f"Warning: {outside:,} showers are outside the model's range ({valid}); their in_range is false")
    if not quiet:
        console.print(f"Wrote {len(in_range):,} showers to {output}")


@leakage.command()
def train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    tables: TablesArgument = None,
    design: DesignOption = "16+8",
    energy: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="Valid range, GeV.", show_default="inside the showers'")
    ] = None,
    theta: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="Valid range, rad or 0:50deg.", show_default="the showers'")
    ] = None,
    seed: SeedOption = 1,
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
) -> None:
    """Fit the energy regressor for a design."""
    from garlic_gpu.cli.progress import console, progress_bar
    from garlic_gpu.leakage import api

    with progress_bar("Training", quiet) as progress:
        card = api.train(
            tables or None,
            design,
            energy=energy,
            theta=theta,
            output=output,
            overwrite=overwrite,
            seed=seed,
            device=device,
            progress=progress,
        ).card
    if not quiet:
        console.print(f"Wrote {output}: design {card.design}, from {card.n_showers:,} showers, for {card.validity}")


@leakage.command()
def study(
    tables: TablesArgument = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="REPORT.html", help="The report.")] = Path(
        "leakage-study.html"
    ),
    design: DesignOption = "16+8",
    scan: Annotated[
        list[str] | None,
        typer.Option(metavar="N+M", help="A design of the cost scan. May be repeated.", show_default="twelve designs"),
    ] = None,
    silicon_share: Annotated[
        float, typer.Option(metavar="X", min=0, max=1, help="Silicon's share of the materials' cost in 20+10.")
    ] = 0.75,
    seed: SeedOption = 1,
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
) -> None:
    """Repeat the leakage paper's study, and weigh resolution against cost, in one HTML report."""
    from garlic_gpu.cli.progress import console, progress_bar
    from garlic_gpu.study.report import leakage_study

    with progress_bar("Studying", quiet) as progress:
        result = leakage_study(
            tables or None,
            design,
            output=output,
            overwrite=overwrite,
            scan=scan,
            silicon_share=silicon_share,
            seed=seed,
            device=device,
            progress=progress,
        )
    if not quiet:
        console.print(f"{result!r}\nWrote {output}")


def register(app: typer.Typer) -> None:
    app.add_typer(leakage, name="leakage")
