"""`garlic-gpu inspect`, and the descriptions that it drafts."""

import json
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from garlic_gpu import io
from garlic_gpu.data import demo_file
from garlic_gpu.detector.description import SHIPPED, Detector, load_detector, shipped_detectors
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.io.draft import draft_description
from tests.io.toy import assert_hits, make_toy


def planes(detector):
    barrel, endcap = detector.barrel, detector.endcap
    return np.concatenate([np.add(barrel.inner_radius, barrel.layer_depth), np.add(endcap.z, endcap.layer_depth)])


@pytest.mark.parametrize(
    ("dropped", "reco", "train"),
    [
        ((), "yes\n", "yes\n"),
        (("ECALBarrel", "ECALEndcap"), "yes, with --tracks truth", "yes, with --tracks truth"),
        (("MCParticles",), "yes\n", "no: the file has no particles"),
        (("MCParticles", "SiTracks_Refitted"), "yes, with --tracks none", "no: the file lacks the track collection"),
    ],
)
def test_verdicts(dropped, reco, train, command, tmp_path):
    status, text, _ = command("inspect", make_toy(simulated=True).drop(*dropped).write(tmp_path / "toy.root"))
    assert status == 0
    assert "detector: cld" in text
    assert f"reco:     {reco}" in text
    assert f"train:    {train}" in text


def test_reports(command, toy_file, events, tmp_path):
    report = json.loads(command("inspect", toy_file, "--json")[1])
    assert report["collections"]["calorimeter hits"] == {"ECALBarrel": 48, "ECALEndcap": 48}
    report = json.loads(command("inspect", toy_file, "--json", "--detector", "clic")[1])
    assert (report["detector"], report["reco"]["usable"]) == (None, False)
    io.write_hit_table(tmp_path / "h.parquet", events)
    assert "hit table, version 1" in command("inspect", tmp_path / "h.parquet")[1]
    assert command("inspect", tmp_path / "absent.root")[0] == 1


def test_a_draft_of_ild_agrees_with_its_description(command, tmp_path):
    path = tmp_path / "draft.toml"
    assert command("inspect", demo_file(), "--describe", "-o", path)[0] == 0
    assert command("inspect", demo_file(), "--describe", "-o", path)[0] == 1
    draft, ild = load_detector(path), load_detector("ild")
    assert (draft.barrel.sides, draft.barrel.phi0, draft.cell_size) == (8, 0, 5.088)
    np.testing.assert_allclose(planes(draft), planes(ild), atol=0.03)
    np.testing.assert_allclose(draft.barrel.gev_per_mip, ild.barrel.gev_per_mip, rtol=0.25)
    assert draft.collections.hits == ild.collections.hits
    assert draft.collections.track_links == ild.collections.track_links
    assert "field = 3.5  # NOT INFERRED" in path.read_text()
    assert io.read_events(demo_file(), detector=path).hits.tolist() == io.read_events(demo_file()).hits.tolist()


@pytest.mark.parametrize("numbered", [True, False])
def test_a_draft_of_a_turned_decagon(numbered, tmp_path):
    sid = load_detector("sid")
    unknown = sid.model_copy(update={"barrel": sid.barrel.model_copy(update={"sides": 10, "phi0": 0.2})})
    toy = make_toy(unknown, n_events=30)
    for name in () if numbered else sid.collections.hits:
        toy.change(name, "type", lambda _: 0)
    path = toy.write(tmp_path / "new.root", encoding=None)
    with pytest.raises(InputError, match="inspect --describe"):
        io.read_events(path)
    draft = Detector.checked(tomllib.loads(draft_description(path)), "draft")
    assert (draft.barrel.sides, draft.cell_size) == (10, 3.5)
    assert draft.barrel.phi0 == pytest.approx(0.2, abs=1e-4)
    np.testing.assert_allclose(planes(draft), planes(unknown), atol=0.03)
    assert_hits(io.read_events(path, detector=draft), toy.hits)


def test_too_few_hits_for_a_draft(tmp_path):
    with pytest.raises(InputError, match="needs at least 200"):
        draft_description(make_toy(n_events=1).write(tmp_path / "toy.root"))


@pytest.mark.parametrize("name", shipped_detectors())
def test_descriptions_as_windows_saves_them(name, tmp_path):
    path = tmp_path / "mon détecteur.toml"
    path.write_text((SHIPPED / f"{name}.toml").read_text() + "\n# é\n", encoding="utf-8-sig", newline="\r\n")
    assert load_detector(path) == load_detector(name.upper())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("inner_radius", "iner_radius", "did you mean 'inner_radius'"),
        ("format_version = 1", "format_version = 2", "format version 2.*upgrade"),
        ("cell_size = 5.1", "cell_size = 0.51", "cell_size"),
        ("inner_radius = 2150.0", "inner_radius = 2.15", "inner_radius"),
        ("hole_radius = 340.0", "hole_radius = 3400.0", "hole_radius"),
        ("[-1.0, 10.0]", "[10.0, -1.0]", "time_window"),
        ('"ECALEndcap"]', '"ECALBarrel"]', "none twice"),
    ],
)
def test_wrong_descriptions(old, new, message, tmp_path):
    path = tmp_path / "wrong.toml"
    path.write_text((SHIPPED / "cld.toml").read_text().replace(old, new))
    with pytest.raises(ConfigError, match=message):
        load_detector(path)


@given(st.integers(0, 2500), st.integers(0, 30), st.text('=[]".,-019e\n #nafi', max_size=8))
def test_any_edit_of_a_description_gives_a_detector_or_our_error(tmp_path_factory, start, length, text):
    original, path = (SHIPPED / "sid.toml").read_text(), tmp_path_factory.mktemp("edits") / "edited.toml"
    path.write_text(original[:start] + text + original[start + length :])
    try:
        assert load_detector(path).n_layers >= 4
    except ConfigError as error:
        assert "edited.toml" in str(error)
