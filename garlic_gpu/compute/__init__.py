"""The only code that knows a CPU from a GPU."""

import ctypes
import os
from functools import cache

from garlic_gpu.compute.device import Array, Device
from garlic_gpu.compute.kernel import kernel
from garlic_gpu.errors import ConfigError, GarlicError
from garlic_gpu.tuning import reuse_freed_memory

__all__ = ["Array", "Device", "kernel", "select_device"]


@cache
def _open(name: str) -> Device:
    reuse_freed_memory()
    if name == "cpu":
        from garlic_gpu.compute.cpu import Cpu

        return Cpu()
    from garlic_gpu.compute.cuda import Cuda

    return Cuda()


@cache
def _why_no_gpu() -> str | None:
    try:  # first, since it answers for most machines without the second that importing PyTorch takes
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "this machine has no NVIDIA driver"
    import torch

    if not torch.cuda.is_available():
        return "PyTorch finds none (it needs its CUDA build, and a card that is visible)"
    try:
        import cupy  # noqa: F401
    except ImportError:
        return "CuPy is not installed (install this package's extra cuda12 or cuda13)"
    return None


def select_device(name: str = "auto") -> Device:
    """`auto` takes the GPU if there is one that both CuPy and PyTorch can use."""
    if name not in ("auto", "cpu", "cuda"):
        raise ConfigError(f"no device {name!r}: give auto, cpu or cuda")
    if name == "cpu":
        return _open("cpu")
    obstacle = _why_no_gpu()
    if obstacle and name == "cuda":
        raise GarlicError(f"device cuda needs a GPU, and {obstacle}; use --device cpu or auto")
    return _open("cpu" if obstacle else "cuda")
