"""`garlic-gpu demo`: the whole chain on the events that ship with the package."""

from pathlib import Path
from typing import Annotated

import typer

from garlic_gpu.cli import options
from garlic_gpu.errors import InputError

DISPLAY_ONLY = ["seeds", "impacts", "candidates", "hit_candidate", "hit_photon"]


def _is_from_demo(table: Path) -> bool:
    """The demo may repeat itself, but not over a user's own results."""
    from garlic_gpu.io import read_provenance

    try:
        return read_provenance(table).get("demo", False)
    except InputError:
        return False


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where photons.parquet and event.png go.")
    ] = Path("garlic-demo"),
    preset: options.PresetOption = None,
    device: options.DeviceOption = "auto",
    overwrite: options.OverwriteOption = False,
) -> None:
    """Reconstruct eight simulated ILD events, and draw one."""
    import awkward as ak

    from garlic_gpu import api
    from garlic_gpu.atomic import atomic_write, check_target
    from garlic_gpu.data import demo_file
    from garlic_gpu.io import PhotonTableWriter
    from garlic_gpu.plots.event_display import show

    table, picture = output / "photons.parquet", output / "event.png"
    for path in (table, picture):
        check_target(path, overwrite or _is_from_demo(table))
    events = api.read(demo_file())
    result = api.reconstruct(events, preset, device, hits=True, details=True)
    with PhotonTableWriter(table, {**result.attrs["provenance"], "demo": True}) as writer:
        writer.write(result[[field for field in result.fields if field not in DISPLAY_ONLY]])
    with atomic_write(picture) as draft:
        show(events, 1, result).savefig(draft, format="png")

    print("Simulated ILD events: e+e- to four quarks at 500 GeV\n")
    print("entry   hits  tracks  photons  their energy (GeV)  pi0s")
    counts = ak.num(events.hits), ak.num(events.tracks), ak.num(result.photons)
    for row in zip(result.entry, *counts, ak.sum(result.photons.energy, axis=1), ak.num(result.pi0s), strict=True):
        print("{:5} {:6} {:7} {:8} {:19.1f} {:5}".format(*row))
    print(f"\n{ak.sum(counts[-1])} photons in {len(result)} events. Wrote {table} and {picture}.")
    print("Next: garlic-gpu reco YOUR_FILE.root -o photons.parquet")


def register(app: typer.Typer) -> None:
    app.command()(demo)
