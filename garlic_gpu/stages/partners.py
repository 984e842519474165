"""Pairing in which nothing is used twice."""

import numpy as np

from garlic_gpu.compute import Array, Device, kernel
from garlic_gpu.compute.intrinsics import first, i64, stride


@kernel
def _keep_mutual(n: int, choice: Array, partner: Array) -> None:
    for i in range(first(), n, stride()):
        partner[i] = i64(choice[i]) if choice[i] >= 0 and choice[choice[i]] == i else -1


def mutual(device: Device, choice: Array) -> Array:
    """Each item's choice where the chosen one chose it too, else -1."""
    partner = device.xp.empty(len(choice), np.int32)
    _keep_mutual(device, len(choice), choice, partner)
    return partner
