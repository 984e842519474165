import json
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest

from garlic_gpu.errors import InputError
from garlic_gpu.evaluation.matching import match
from garlic_gpu.evaluation.metrics import DEFINITIONS, rms90, score, standard_errors
from garlic_gpu.evaluation.truth import label_truth
from garlic_gpu.io import read_events
from tests.evaluation.handmade import cluster, event, particle, table, track

BUSY = event(
    [
        particle(22, 4),
        particle(22, 2, y=15),  # swallowed by the first, yet within 0.01 rad of its cluster
        particle(22, 1, y=300),  # missed
        particle(22, 0.3, y=-300),
        particle(22, 9, z=500),  # near the track
        particle(211, 20, z=520, charge=1, tracked=True),
    ],
    [{0: 3, 1: 2}, {0: 1}, {2: 1}, {3: 0.3}, {4: 8, 5: 1}, {4: 1}, {5: 2}],
    [track(0, 520)],
)
FOUND = table(
    [cluster(9, z=500), cluster(5), cluster(2, z=600), cluster(0.9, z=-80), cluster(0.3, y=-300)],
    [1, 3, -1, 4, 0, -1, 2],
)


def test_every_figure_of_an_event_counted_by_hand(ild):
    nothing = event([], []), table([], [])
    figures = score(label_truth(ak.concatenate([BUSY, nothing[0]]), ild), ak.concatenate([FOUND, nothing[1]]))
    assert figures == pytest.approx(
        {
            "events": 2,
            "true_photons": 4,
            "efficiency": 100 * 2 / 3,
            "efficiency_soft": 100,
            "efficiency_near_track": 100,
            "resolved": 50,
            "fragments": 25,
            "purity": 100 * 2 / 3,
            "purity_soft": 100,
            "missed_energy": 100 * 2 / 16.3,
            "charged_energy": 100 * 3 / 17.3,
            "confusion_gev": (3 - 2) / 2,
            "response": (125 + 100) / 2,
            "resolution": 0,
            "event_mean_gev": (17.2 - 16.3) / 2,
            "event_std_gev": (17.2 - 16.3) / 2,
        }
    )


def test_a_figure_with_nothing_to_count_is_none(ild):
    figures = score(label_truth(event([particle(211, 1, charge=1)], [{0: 1}]), ild), table([], [-1]))
    assert [name for name in DEFINITIONS if figures[name] is not None] == [
        "confusion_gev",
        "event_mean_gev",
        "event_std_gev",
    ]


def test_a_cluster_of_noise_is_impure(ild):
    figures = score(label_truth(event([particle(22, 1)], [{None: 2}]), ild), table([cluster(2, y=500)], [0]))
    assert (figures["purity"], figures["resolved"]) == (0, 0)


def test_rms90_of_a_gaussian_ignores_a_far_tail():
    values = np.random.default_rng(1).normal(size=200_000)
    assert rms90(values) == pytest.approx(0.789, abs=0.005)
    values[values.argsort()[-1000:]] = 1e6
    assert rms90(values) == pytest.approx(0.789, abs=0.005)


def test_standard_error_of_a_share_is_binomial(ild):
    truth = label_truth(event([particle(22, 2)], [{0: 2}]), ild)
    found, missed = match(truth, table([cluster(2)], [0])), match(truth, table([], [-1]))
    errors = standard_errors(ak.concatenate([found, missed])[np.arange(400) % 2])
    assert errors["efficiency"] == pytest.approx(100 * np.sqrt(0.25 / 400), rel=0.25)
    assert errors["efficiency_soft"] is None


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (FOUND[["photons"]], "--hits"),
        (table([cluster(1)], [0]), "numbers of events or hits"),
        (table([cluster(1)], [1] * 7), "does not have"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(ild, result, message):
    with pytest.raises(InputError, match=message):
        score(label_truth(BUSY, ild), result)


@pytest.mark.parametrize(
    ("peer", "sample"), [("garlic", "ild_4q_03"), ("pandora", "ild_zuds_01"), ("pandora", "ild_pi0_01")]
)
def test_figures_and_errors_agree_with_the_referee(ild, shared_data, peer, sample):
    events, photons = shared_data / f"test/{sample}.edm4hep.root", shared_data / f"peers/{peer}_{sample}.parquet"
    referee = [sys.executable, shared_data.parent / "tools/referee.py", f"{events}={photons}"]
    expected = json.loads(subprocess.run(referee, check=True, capture_output=True).stdout)
    expected_errors = expected.pop("errors")
    truth, result = label_truth(read_events(events, truth=True), ild), ak.from_parquet(photons)
    assert score(truth, result) == pytest.approx(expected, abs=0.0051)
    errors = standard_errors(match(truth, result))
    assert {name: errors[name] for name in expected_errors} == pytest.approx(expected_errors, abs=0.011)
