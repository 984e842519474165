"""Events that ship with the package."""

from pathlib import Path


def demo_file() -> Path:
    """Eight fully simulated ILD four-quark events at 500 GeV, with truth. No model was trained on them."""
    return Path(__file__).with_name("demo.edm4hep.root")
