import json
import re

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from garlic_gpu import ConfigError, InputError, leakage
from garlic_gpu.leakage.design import NOMINAL, REDUCED
from garlic_gpu.leakage.regressor import shipped_path
from garlic_gpu.leakage.sample import training_sample
from garlic_gpu.leakage.table import concatenate, to_arrow
from tests.leakage.conftest import packaged


def saved(columns, path, **options):
    pq.write_table(pa.table({name: list(values) for name, values in columns.items()}), path, **options)
    return path


def resolution(values):
    return values.std() / values.mean()


def test_fixed_energies_are_not_trained_on():
    trained = concatenate([leakage.read_layer_table(path) for path in training_sample()])
    assert leakage.load_model(shipped_path(REDUCED)).card.n_showers == len(trained)
    assert np.unique(trained["true_energy"], return_counts=True)[1].max() < 5


@pytest.mark.parametrize("design", ["16+8", "20+10"])
@pytest.mark.parametrize("energy", [20, 50, 100, 250])
def test_shipped_models_are_unbiased_and_know_their_error(design, energy):
    result = leakage.apply(packaged(f"fixed_{energy}"), design)
    assert result["energy"].mean() == pytest.approx(energy, rel=0.005)
    assert 0.64 <= np.mean(np.abs(result["energy"] - energy) <= result["energy_error"]) <= 0.72
    assert result["in_range"].all()


@pytest.mark.parametrize(("energy", "limit"), [(50, 1.05), (250, 1.10)])
def test_shipped_model_is_near_the_floor(energy, limit):
    showers = packaged(f"fixed_{energy}")
    floor = showers["layer_energy"][:, :16].sum(1) + 2 * showers["layer_energy"][:, 17::2].sum(1)
    assert resolution(leakage.apply(showers, "16+8")["energy"]) < limit * resolution(floor)


@pytest.mark.parametrize("name", ["fixed_10", "fixed_300", "fixed_100_angles"])
def test_the_ends_of_the_range_pull_nothing_inward(name):
    showers = packaged(name)
    result = leakage.apply(showers)
    assert np.mean(result["energy"] / showers["true_energy"]) == pytest.approx(1, abs=0.007)
    assert result["in_range"].mean() > 0.9


def test_showers_outside_the_range_are_flagged(columns, tmp_path, command):
    columns["layer_energy"][:4] *= np.array([[0.05], [5], [1000], [0]])
    columns["theta"][4] = np.radians(52)
    status, message = command(
        "leakage", "apply", saved(columns, tmp_path / "in.parquet"), "-qo", tmp_path / "o.parquet"
    )
    assert status == 0 and "5 showers are outside the model's range (10 to 300 GeV and 0 to 50 degrees)" in message
    result = pq.read_table(tmp_path / "o.parquet").to_pydict()
    assert result["in_range"] == [False] * 5 + [True] * 35
    assert np.isfinite([result["energy"], result["energy_error"]]).all() and result["energy"][3] == 0


@pytest.mark.parametrize("design", [REDUCED, NOMINAL])
@pytest.mark.parametrize("value", [0, 1e3, -1, np.nan])
def test_changing_unread_layers_changes_nothing(columns, design, value):
    before = leakage.apply(columns, design)
    columns["layer_energy"][:, ~np.isin(np.arange(60), design.read)] = value
    np.testing.assert_equal(leakage.apply(columns, design), before)
    columns["layer_energy"][:, design.read[-1]] *= 2
    assert (leakage.apply(columns, design)["energy"] > before["energy"]).all()


def test_a_result_does_not_depend_on_the_other_rows():
    showers = packaged("fixed_100_angles")
    rows = np.random.default_rng(1).integers(len(showers), size=5000)
    np.testing.assert_array_equal(leakage.apply(showers.take(rows))["energy"], leakage.apply(showers)["energy"][rows])


def test_every_way_to_hold_a_table_gives_the_same(columns, tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"layer_energy": list(columns["layer_energy"]), "theta": 0, "note": "mine"})
    frame.to_parquet(tmp_path / "pandas.parquet")
    ak.to_parquet(ak.Array(columns), tmp_path / "regular.parquet")
    lists = {name: values.tolist() for name, values in columns.items()}
    ak.to_parquet(ak.Array(lists), tmp_path / "jagged.parquet")
    saved(columns, tmp_path / "groups.parquet", row_group_size=7)
    expected = leakage.apply(columns)
    for table in (frame, ak.Array(columns), ak.Array(lists), lists, to_arrow(columns, {}), *tmp_path.iterdir()):
        np.testing.assert_equal(leakage.apply(table), expected)


def test_an_empty_table_gives_an_empty_result(columns, tmp_path):
    leakage.apply(to_arrow(columns, {})[:0], output=tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"energy": [], "energy_error": [], "in_range": []}


def changed(column, where, value):
    def change(columns):
        columns[column][where] = value

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.update(layer_energy=c["layer_energy"][:, :30]), "layer_energy has 30 layers in row 0, not 60"),
        (lambda c: c.update(layer_energy=[*c["layer_energy"][1:], None]), "layer_energy has 0 layers in row 39"),
        (lambda c: c.update(layer_energy=c["theta"]), "layer_energy must hold a list of 60 layers"),
        (lambda c: c.update(theta=["0"] * 40), "theta must hold numbers"),
        (lambda c: c.update(theta=[0.0] * 39 + [None]), "theta is not finite (nan in row 39)"),
        (lambda c: c.pop("theta"), "has no column theta"),
        (changed("layer_energy", (3, 19), -1), "layer_energy is negative (-1 in row 3, layer 19)"),
        (changed("layer_energy", (3, 2), np.inf), "layer_energy is not finite (inf in row 3, layer 2)"),
        (changed("layer_energy", (3, 2), np.nan), "layer_energy is not finite"),
        (changed("theta", 5, 30), "in radians"),
    ],
)
def test_bad_tables_are_refused_by_name(columns, tmp_path, command, change, message):
    change(columns)
    table = saved(columns, tmp_path / "bad.parquet", row_group_size=16)
    status, said = command("leakage", "apply", table, "--design", "16+8", "-o", tmp_path / "out.parquet")
    assert status == 1 and message in said and "bad.parquet" in said
    assert not (tmp_path / "out.parquet").exists()


def test_a_later_format_and_a_damaged_file_are_refused(columns, tmp_path):
    with pytest.raises(InputError, match="version 2"):
        leakage.apply(to_arrow(columns, {"format": "layer table", "format_version": 2}))
    (tmp_path / "cut.parquet").write_bytes(saved(columns, tmp_path / "whole.parquet").read_bytes()[:-50])
    with pytest.raises(InputError, match=r"cut\.parquet is damaged"):
        leakage.apply(tmp_path / "cut.parquet")


def test_models_for_another_design_or_calorimeter_are_refused(columns):
    with pytest.raises(InputError, match=re.escape("leakage_20_10.safetensors is for design 20+10, not 16+8")):
        leakage.apply(columns, "16+8", shipped_path(NOMINAL))
    with pytest.raises(ConfigError, match=re.escape("no model is shipped for design 12+6, only for 16+8 and 20+10")):
        leakage.apply(columns, "12+6")
    with pytest.raises(InputError, match=r"is from a barrel .* but the model is for a stack"):
        leakage.apply(packaged("barrel"))


def test_the_output_is_stamped_and_replaces_nothing(columns, tmp_path, command):
    table, output = saved(columns, tmp_path / "in.parquet"), tmp_path / "out.parquet"
    assert command("leakage", "apply", table, "--design", "20+10", "-o", output)[0] == 0
    stamp = json.loads(pq.read_schema(output).metadata[b"garlic_gpu"])
    assert stamp["model_sha256"] == leakage.load_model(shipped_path(NOMINAL)).sha256 and stamp["format_version"] == 1
    assert "--overwrite" in command("leakage", "apply", table, "-o", output)[1]
    assert "is an input" in command("leakage", "apply", table, "-o", table, "--overwrite")[1]
