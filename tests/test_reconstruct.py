import awkward as ak
import numpy as np
import pytest
import torch

import garlic_gpu
from garlic_gpu import ConfigError, GarlicError
from garlic_gpu.io import write_hit_table
from tests.toys import CPU, FRONT, ILD, event, event_of_hits, reconstruct, shower, stiff_track

LISTS = "photons", "electrons", "conversions", "pi0s", "cut_flow"


@pytest.fixture(scope="module")
def events():
    return garlic_gpu.read(garlic_gpu.demo_file())


@pytest.fixture(scope="module", params=["paper", "best"])
def preset(request):
    return request.param


@pytest.fixture(scope="module")
def result(events, preset):
    return reconstruct(events, preset, threads=1)


def assert_identical(found, expected, fields=(*LISTS, "hit_photon")):
    for field in fields:
        assert ak.array_equal(found[field], expected[field], same_content_types=False), field


@pytest.mark.parametrize(("batch_hits", "threads"), [(1, 1), (20_000, 3), (10**7, 2)])
def test_batches_and_threads_change_no_bit(events, preset, result, monkeypatch, batch_hits, threads):
    monkeypatch.setattr(type(CPU), "batch_hits", batch_hits)
    assert_identical(reconstruct(events, preset, threads=threads), result)


def test_the_order_of_hits_and_events_changes_no_bit(events, preset, result):
    random = np.random.default_rng(0)
    order = ak.Array([random.permutation(n) for n in ak.num(events.hits)])
    shuffled = reconstruct(ak.with_field(events, events.hits[order], "hits")[::-1], preset)[::-1]
    assert_identical(shuffled, result, LISTS)
    assert ak.all(shuffled.hit_photon == result.hit_photon[order])


def test_what_gap_hits_restore_is_not_made_up_for_again(events, preset, result, tmp_path):
    filled = np.arange(len(events)) % 2 == 1
    write_hit_table(tmp_path / "filled.parquet", ak.with_field(events, filled, "gap_filled"))
    found = reconstruct(garlic_gpu.read(tmp_path / "filled.parquet")[::-1], preset)[::-1]
    ratio = ak.sum(result.photons.energy, axis=1) / ak.sum(found.photons.energy, axis=1)
    assert ratio.tolist() == pytest.approx(np.where(filled & (preset == "best"), 1.016, 1), abs=0.002)
    assert_identical(found[~filled], result[~filled])


def test_a_parts_known_response_is_divided_out_of_its_photons(events):
    dimmer = ILD.model_copy(update={"endcap": ILD.endcap.model_copy(update={"photon_response": 0.9})})
    usual, raised = (garlic_gpu.reconstruct(events, detector=each).photons for each in (ILD, dimmer))
    for chosen, ratio in (lambda p: abs(p.position.z) < 2000, 1), (lambda p: p.position.rho < 1700, 1 / 0.9):
        hard = [ak.sum(photons.energy[chosen(photons) & (photons.energy_raw > 1)]) for photons in (usual, raised)]
        assert hard[1] / hard[0] == pytest.approx(ratio, rel=0.003)


def test_details_and_truth_change_nothing(preset, result):
    assert_identical(reconstruct(garlic_gpu.read(garlic_gpu.demo_file(), truth=True), preset, details=True), result)


def test_photons_fall_in_energy_and_hold_the_hits_that_name_them(events, result):
    assert ak.all(result.photons.energy[:, :-1] >= result.photons.energy[:, 1:])
    assert ak.all(result.cut_flow.photons == ak.num(result.photons))
    for hits, row in zip(events.hits, result, strict=True):
        label = ak.to_numpy(row.hit_photon) + 1
        assert np.bincount(label)[1:].tolist() == row.photons.n_hits.tolist()
        assert np.bincount(label, ak.to_numpy(hits.energy))[1:] == pytest.approx(row.photons.energy_raw, rel=1e-5)
    assert ak.min(result.photons.n_hits) > 0


def test_nothing_is_counted_twice(preset, result):
    assert ak.count(result.conversions.energy) and ak.count(result.electrons.energy)
    assert (ak.count(result.pi0s.energy) > 0) == (preset == "best")
    for row in result.tolist():
        tracks = [e["track"] for e in row["electrons"]]
        tracks += [c[side] for c in row["conversions"] for side in ("positive_track", "negative_track")]
        photons = [p[side] for p in row["pi0s"] for side in ("first_photon", "second_photon")]
        assert (len(set(tracks)), len(set(photons))) == (len(tracks), len(photons))


def test_the_cut_on_the_score_can_be_moved(events, preset, result):
    loose, tight = (reconstruct(events, preset, min_score=cut).photons for cut in (0.05, 0.95))
    assert ak.count(loose.score) > ak.count(result.photons.score) > ak.count(tight.score)
    assert ak.min(tight.score) >= 0.95


def test_events_with_no_hits_no_tracks_or_one_hit(preset):
    parts = [
        event(),
        event(tracks=[stiff_track(0, 0, 5.0)]),
        event_of_hits([FRONT + 6.8, 2.5, 2.5, 0.01]),
        event(shower(0, 0, 1.5)),
    ]
    together = reconstruct(ak.concatenate(parts), preset)
    assert ak.num(together.photons).tolist() == [0, 0, 0, 1]
    assert together.hit_photon[:3].tolist() == [[], [], [-1]]
    for k, part in enumerate(parts):
        assert_identical(reconstruct(part, preset), together[k : k + 1])
    assert str(reconstruct(parts[0][:0], preset).type.content) == str(together.type.content)


def test_hits_without_energy_make_no_photon_and_spoil_none(preset):
    events = event(shower(0, 0, 4.0, 1), shower(300, 0, 4.0, 2))
    hits = ak.with_field(events.hits, ak.where(events.hits.y > 150, 0.0, events.hits.energy), "energy")
    (photon,) = reconstruct(ak.with_field(events, hits, "hits"), preset, min_score=0.3).photons[0]
    assert photon.position.y == pytest.approx(0, abs=3)


def test_a_batch_that_does_not_fit_is_halved_until_one_event_is_left(events, result, preset, monkeypatch):
    upload, room = CPU.upload, [int(ak.max(ak.num(events.hits)))]

    def upload_into_little_memory(array):
        if array.dtype == np.float32 and len(array) > room[0]:
            raise MemoryError
        return upload(array)

    monkeypatch.setattr(type(CPU), "upload", staticmethod(upload_into_little_memory))
    assert_identical(reconstruct(events, preset), result)
    room[0] -= 1
    with pytest.raises(GarlicError, match=f"an event of {room[0] + 1} hits"):
        reconstruct(events, preset)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"preset": "fast"}, "'best' or 'paper'"), ({"device": "tpu"}, "auto, cpu or cuda"), ({"threads": 0}, "threads")],
)
def test_a_wrong_option_is_named(events, options, message):
    with pytest.raises(ConfigError, match=message):
        garlic_gpu.reconstruct(events, **options)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_an_error(events):
    with pytest.raises(GarlicError, match="needs a GPU"):
        garlic_gpu.reconstruct(events, device="cuda")
