import shutil

import awkward as ak
import pytest
import uproot

from garlic_gpu.data import demo_file
from garlic_gpu.io import load_photon_table

COLLECTIONS = ("EcalBarrelCollectionRec", "EcalEndcapsCollectionRec", "EcalEndcapRingCollectionRec")


@pytest.fixture
def copies(tmp_path):
    """Makes copies of the demo file with the given names."""

    def make(*names):
        (tmp_path / "in").mkdir(exist_ok=True)
        return [shutil.copyfile(demo_file(), tmp_path.resolve() / "in" / f"{name}.root") for name in names]

    return make


@pytest.fixture(scope="session")
def assert_complete():
    """Checks a table of the light job against plain uproot: each event once, in order, with its own photons."""
    with uproot.open(demo_file()) as file:
        energy = ak.concatenate([file["events"][f"{name}/{name}.energy"].array() for name in COLLECTIONS], axis=1)
    photons = energy[energy > 0.3].tolist()
    assert len(photons) == 8 and all(photons)

    def check(output, files, n_events=None):
        table = load_photon_table(output)
        found = list(zip(table.file.tolist(), table.entry.tolist(), table.photons.energy.tolist(), strict=True))
        assert found == [(str(file), entry, photons[entry]) for file in files for entry in range(8)][:n_events]
        if output.is_dir():
            plain = ak.from_parquet(output, columns=["file", "entry"])
            assert list(zip(plain.file.tolist(), plain.entry.tolist(), strict=True)) == [row[:2] for row in found]
        assert not list(output.parent.rglob("*.tmp"))
        return table

    return check


@pytest.fixture(scope="session")
def damage_late():
    """Spoils a file so that it opens, and fails only when its last events are read."""

    def damage(path):
        with uproot.open(path) as file:
            branch = file["events"][f"{COLLECTIONS[0]}/{COLLECTIONS[0]}.energy"]
            last = branch.num_baskets - 1
            place = branch.member("fBasketSeek")[last] + branch.basket_key(last).fKeylen
        with path.open("r+b") as file:
            file.seek(place)
            file.write(bytes(32))

    return damage
