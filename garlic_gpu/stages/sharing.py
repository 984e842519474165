"""Candidates compete for hits, with each other and with everything that is not a photon.

A link's odds say how much likelier its hit is to be the candidate's than no photon's, if the candidate is real.
So a candidate's share of a hit is odds / (1 + odds + its rivals' odds), each rival counting as far as it is believed.
"""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import atomic_add, atomic_max, f64, first, i64, stride, u64
from garlic_gpu.stages.index import Index
from garlic_gpu.stages.links import Links

MAX_LOG_ODDS = 14.0
_FIXED_POINT = float(1 << 24)
_LAST = (1 << 27) - 1


@dataclass(frozen=True)
class Shares:
    odds: Array
    """For each link."""
    belief: Array
    """For each candidate."""
    totals: Array
    """For each hit, the sum of believed odds, in fixed point."""


def share_of(odds: Array, belief: Array, totals: Array, link: int, c: int, i: int) -> float:
    own = f64(odds[link])
    return own / (1.0 + own + (totals[i] - i64(own * belief[c] * _FIXED_POINT)) / _FIXED_POINT)


@kernel
def _total(n: int, hit: Array, candidate: Array, odds: Array, belief: Array, totals: Array) -> None:
    for link in range(first(), n, stride()):
        atomic_add(totals, hit[link], u64(i64(f64(odds[link]) * belief[candidate[link]] * _FIXED_POINT)))


def share_hits(index: Index, links: Links, odds: Array, belief: Array) -> Shares:
    totals = index.device.xp.zeros(len(index), np.int64)
    _total(index.device, len(odds), links.hit, links.candidate, odds, belief, totals.view(np.uint64))
    return Shares(odds, belief, totals)


@kernel
def _bid(n: int, hit: Array, candidate: Array, odds: Array, belief: Array, bids: Array) -> None:
    for link in range(first(), n, stride()):
        c = i64(candidate[link])
        if belief[c] > 0.0:
            atomic_max(bids, hit[link], u64(i64(f64(odds[link]) * belief[c] * 16384.0) << 27 | (_LAST - c)))


@kernel
def _award(n: int, bids: Array, totals: Array, min_odds: float, label: Array) -> None:
    for i in range(first(), n, stride()):
        label[i] = _LAST - (i64(bids[i]) & _LAST) if totals[i] > min_odds * _FIXED_POINT else -1


def award_hits(index: Index, links: Links, shares: Shares, min_probability: float) -> Array:
    """Each hit's likeliest candidate, or -1 unless it is some photon's with this probability."""
    device, n = index.device, len(index)
    bids, label = device.xp.zeros(n, np.uint64), device.xp.empty(n, np.int32)
    _bid(device, len(shares.odds), links.hit, links.candidate, shares.odds, shares.belief, bids)
    _award(device, n, bids, shares.totals, min_probability / (1.0 - min_probability), label)
    return label
