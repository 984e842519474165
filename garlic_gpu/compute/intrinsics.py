"""What a kernel may call besides `range`, `min`, `max` and other plain functions of ours.

These are the CPU's forms, where one thread runs a whole launch and atomics are plain operations.
`cuda.py` binds the same names for the GPU. Atomics take int32 or uint64 arrays and return the old value.
"""

import math
from typing import Any

import numpy as np

f64: Any = np.float64
i32: Any = np.int32
i64: Any = np.int64
u64: Any = np.uint64
floor: Any = np.floor
sqrt, exp, log, fabs = math.sqrt, math.exp, math.log, math.fabs
sin, cos, acos, atan2 = math.sin, math.cos, math.acos, math.atan2


def first() -> int:
    """A kernel's outer loop is `for i in range(first(), n, stride())`."""
    return 0


def stride() -> int:
    return 1


def square(x: float) -> float:
    """`x ** 2` would call pow() on the GPU."""
    return x * x


def atomic_add(array: Any, index: Any, value: Any) -> Any:
    old = array[index]
    array[index] = old + value
    return old


def atomic_or(array: Any, index: Any, value: Any) -> Any:
    old = array[index]
    array[index] = old | value
    return old


def atomic_max(array: Any, index: Any, value: Any) -> Any:
    old = array[index]
    array[index] = max(old, value)
    return old


def atomic_cas(array: Any, index: Any, expected: Any, value: Any) -> Any:
    old = array[index]
    if old == expected:
        array[index] = value
    return old
