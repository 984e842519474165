"""`garlic-gpu show`."""

from pathlib import Path
from typing import Annotated

import typer

from garlic_gpu.atomic import atomic_write, check_target
from garlic_gpu.cli import options
from garlic_gpu.errors import ConfigError

FORMATS = "png", "pdf", "svg", "jpg", "jpeg"
DOTS_PER_INCH = 130


def show(
    file: Annotated[str, typer.Argument(metavar="FILE", help="An EDM4hep file, its URL, or a hit table.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PICTURE", help="A .png, .pdf, .svg or .jpg file.")],
    entry: Annotated[int, typer.Option("--entry", metavar="N", min=0, help="The event's place in the file.")] = 0,
    detector: options.DetectorOption = None,
    preset: options.PresetOption = None,
    config: options.ConfigOption = None,
    model: options.ModelOption = None,
    device: options.DeviceOption = "auto",
    tracks: options.TracksOption = "file",
    overwrite: options.OverwriteOption = False,
) -> None:
    """Draw one event: hits coloured by photon, tracks and seeds."""
    output, picture_format = output.expanduser(), output.suffix.lower().removeprefix(".")
    if picture_format not in FORMATS:
        raise ConfigError(f"{output}: end the picture's name in one of .{', .'.join(FORMATS)}")
    check_target(output, overwrite, [file])

    from garlic_gpu.cli.progress import console
    from garlic_gpu.plots import event_display

    figure = event_display.show(
        file, entry, detector=detector, tracks=tracks, preset=preset, config=config, model=model, device=device
    )
    with atomic_write(output) as draft:
        figure.savefig(draft, format=picture_format, dpi=DOTS_PER_INCH)
    console.print(f"Wrote {output}")


def register(app: typer.Typer) -> None:
    app.command()(show)
