"""The Geant4 showers that ship with the package, as `workflows/leakage_samples.py` makes them."""

from pathlib import Path

SAMPLE_FOLDER = Path(__file__).parents[1] / "data" / "leakage"


def training_sample() -> list[Path]:
    """The stack's energy spectra. Its showers of fixed energy are kept for testing."""
    return sorted(path for pattern in ("spectrum*", "wide*") for path in SAMPLE_FOLDER.glob(f"{pattern}.parquet"))
