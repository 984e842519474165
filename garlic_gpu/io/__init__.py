"""EDM4hep files, hit tables and arrays in; photon tables out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from garlic_gpu.io.events import build_events as build_events
    from garlic_gpu.io.events import detector_of as detector_of
    from garlic_gpu.io.events import track_origin as track_origin
    from garlic_gpu.io.hit_table import write_hit_table as write_hit_table
    from garlic_gpu.io.inputs import expand_inputs as expand_inputs
    from garlic_gpu.io.jagged import Jagged as Jagged
    from garlic_gpu.io.photon_table import PhotonTableWriter as PhotonTableWriter
    from garlic_gpu.io.photon_table import load_photon_table as load_photon_table
    from garlic_gpu.io.photon_table import read_provenance as read_provenance
    from garlic_gpu.io.photon_table import with_behaviours as with_behaviours
    from garlic_gpu.io.reading import as_events as as_events
    from garlic_gpu.io.reading import open_source as open_source
    from garlic_gpu.io.reading import read_events as read_events
    from garlic_gpu.io.source import Source as Source

# Resolved on first use: listing inputs needs no uproot, and reading a ROOT file no pyarrow.
_HOMES = {
    "Jagged": "jagged",
    "PhotonTableWriter": "photon_table",
    "Source": "source",
    "as_events": "reading",
    "build_events": "events",
    "detector_of": "events",
    "expand_inputs": "inputs",
    "load_photon_table": "photon_table",
    "open_source": "reading",
    "read_events": "reading",
    "read_provenance": "photon_table",
    "track_origin": "events",
    "with_behaviours": "photon_table",
    "write_hit_table": "hit_table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
