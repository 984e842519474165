"""Two process-wide defaults that cost more time than any stage."""

import atexit
import ctypes
import gc
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def reuse_freed_memory() -> None:
    """Dask makes glibc return each freed array to the system, and faulting them in again doubles our time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)


@cache
def collect_garbage_rarely() -> None:
    """For our own processes only. PyTorch and Numba make a million lasting objects, which the collector would
    search again and again while they load, and once more at exit: over a second in all."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
