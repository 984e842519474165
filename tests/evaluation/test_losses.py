import awkward as ak
import pytest

from garlic_gpu.evaluation.losses import FATES, summarise_losses, trace_losses
from garlic_gpu.evaluation.matching import label_clusters
from garlic_gpu.evaluation.truth import label_truth
from tests.evaluation.handmade import FACE, cluster, event, particle, point, table

PION, NONE = 9, -1
# Photon number k meets the k-th fate. Each row: the hit's sources, its candidate, its photon, whether it is vetoed.
HITS = [
    ({0: 5}, 0, 0, False),
    ({2: 1}, 1, NONE, False),
    ({3: 2}, NONE, NONE, True),
    ({4: 1.5}, 0, 0, False),
    ({5: 1, PION: 3}, 2, 1, False),
    ({6: 0.25}, 3, 2, False),
    ({6: 0.75}, NONE, NONE, False),
    ({7: 1}, NONE, NONE, False),
    ({8: 1}, NONE, NONE, False),
]


def test_each_fate_and_destination(ild):
    sources, candidate, photon, vetoed = map(list, zip(*HITS, strict=True))
    particles = [*(particle(22, 1, z=100 * k) for k in range(9)), particle(211, 5, charge=1)]
    truth = label_truth(event(particles, sources), ild)
    selected, candidates = table([cluster(1)] * 3, photon), table([cluster(1)] * 4, candidate)
    result = ak.Array(
        {
            "hit_photon": [photon],
            "hit_candidate": [candidate],
            "hit_vetoed": [vetoed],
            "seeds": [[point(FACE, z=710), point(FACE, z=830)]],
        }
    )
    losses = trace_losses(
        truth, result, *(label_clusters(truth, rows.photons, rows.hit_photon) for rows in (selected, candidates))
    )
    assert losses.fate.tolist() == [list(range(len(FATES)))]
    assert summarise_losses(losses)["energy_gev"] == pytest.approx(
        {"own": 5.25, "other": 2.5, "score_cut": 1, "vetoed": 2, "unclustered": 2.75}
    )
