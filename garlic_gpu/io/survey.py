"""Measures an unknown ECAL from its hits: the polygon, the layers' planes, the cell and the MIP."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from garlic_gpu.detector.description import MAX_LAYERS

SAME_PLANE = 0.02  # mm; float32 positions are good to a thousandth


def apothem(xy: np.ndarray, sides: int, phi0: float) -> np.ndarray:
    """Each point's (2 x n) distance from the axis, along the normal of the nearest face."""
    step = 2 * np.pi / sides
    return np.hypot(*xy) * np.cos((np.arctan2(xy[1], xy[0]) - phi0 + step / 2) % step - step / 2)


def planes(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values at which heights pile up, rising, and how many lie at each. At most MAX_LAYERS, the fullest."""
    heights = np.sort(heights)
    starts = np.flatnonzero(np.diff(heights, prepend=-np.inf) > SAME_PLANE)
    sizes = np.diff(starts, append=len(heights))
    thin = np.flatnonzero(heights[starts + sizes - 1] - heights[starts] <= 2 * SAME_PLANE)
    fullest = np.sort(thin[np.argsort(-sizes[thin], kind="stable")[:MAX_LAYERS]])
    return heights[starts[fullest] + sizes[fullest] // 2], sizes[fullest]


def share_on_planes(heights: np.ndarray) -> float:
    sizes = planes(heights)[1]
    return float(sizes[sizes > 1].sum() / len(heights))


def commonest(values: np.ndarray, decimals: int, n: int = 1) -> list[float]:
    """The means of the `n` fullest bins."""
    _, bins, sizes = np.unique(values.round(decimals), return_inverse=True, return_counts=True)
    return (np.bincount(bins, values) / sizes)[np.argsort(-sizes, kind="stable")[:n]].tolist()


def polygon(xy: np.ndarray) -> tuple[int, float, float]:
    """The sides and phi0 that put the most of these distinct points (2 x n) on planes, and that share."""
    # Neighbouring cells lie along a face or across it, so their direction gives a turned polygon away.
    steps = xy.T[cKDTree(xy.T).query(xy.T, k=2)[1][:, 1]] - xy.T
    directions = commonest(np.arctan2(steps[:, 1], steps[:, 0]) % (np.pi / 2), 3, n=3)
    turns = [direction + quarter * np.pi / 2 for direction in directions for quarter in range(4)]
    xy = xy[:, :: xy.shape[1] // 5000 + 1]
    best = 4, 0.0, -1.0
    for sides in range(4, 33):
        for phi0 in (0.0, np.pi / sides, *(turn % (2 * np.pi / sides) for turn in turns)):
            if (share := share_on_planes(apothem(xy, sides, phi0))) > best[2] + 0.002:
                best = sides, phi0, share
    return best


def layer_heights(heights: np.ndarray, numbers: np.ndarray | None) -> np.ndarray:
    """The plane of each layer, NaN where no hit shows it. Without layer numbers, the planes that stand out."""
    if numbers is None:
        found, sizes = planes(heights)
        return found[sizes >= max(2, np.median(sizes) / 10)] if len(found) else found
    found = np.full(numbers.max() + 1, np.nan)
    for layer in np.unique(numbers):
        values, sizes = planes(heights[numbers == layer])
        found[layer] = values[sizes.argmax()] if len(values) else np.nan
    return found


def filled(heights: np.ndarray, n_layers: int) -> np.ndarray:
    """Layers that no hit shows continue the spacing of their neighbours."""
    seen, layer = np.flatnonzero(np.isfinite(heights)), np.arange(n_layers)
    step = (heights[seen[-1]] - heights[seen[0]]) / (seen[-1] - seen[0])
    return np.interp(layer, seen, heights[seen]) + step * (layer - np.clip(layer, seen[0], seen[-1]))


def cell_size(coordinate: np.ndarray) -> float | None:
    """The commonest step between the values of a coordinate that runs along the layers."""
    steps = np.diff(np.unique(coordinate.round(3)))
    steps = steps[(steps >= 1) & (steps <= 30)]
    return round(commonest(steps, 1)[0], 3) if len(steps) else None


def mip_peak(energy: np.ndarray) -> float:
    """The most probable energy of a hit, which is a MIP's. The softest third are left out: they only clip a cell."""
    energy = energy[energy > 0]
    counts, edges = np.histogram(energy, 100, (0, 2 * np.median(energy)))
    centres = (edges[1:] + edges[:-1]) / 2
    return float(centres[np.argmax(gaussian_filter1d(counts * 1.0, 3) * (centres > np.median(energy) / 3))])
