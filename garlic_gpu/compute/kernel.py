"""A kernel is one plain Python function that each device compiles for itself."""

from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from garlic_gpu.compute.device import Device

KERNELS: list["Kernel"] = []


class Kernel:
    """Launch with `kernel(device, n, *arguments)`; the function receives `n, *arguments`.

    Arguments are arrays, ints and floats. Literals are 64 bits wide on both devices, but the GPU fixes a
    variable's type at its first assignment, so load narrow columns through `f64` or `i64`.
    """

    def __init__(self, function: Any) -> None:
        self.function: FunctionType = function
        self.name = function.__name__
        KERNELS.append(self)

    def __call__(self, device: Device, n: int, *arguments: Any) -> None:
        if n:
            device.launch(self, int(n), arguments)


def kernel(function: Callable[..., None]) -> Kernel:
    return Kernel(function)


def globals_used(function: FunctionType) -> Iterator[tuple[str, Any]]:
    return ((name, function.__globals__[name]) for name in function.__code__.co_names if name in function.__globals__)


def rebind(function: FunctionType, translate: Callable[[Any], Any]) -> FunctionType:
    """A copy of `function` in which each global that it calls is replaced by `translate(global)`."""
    callees = {name: translate(value) for name, value in globals_used(function) if callable(value)}
    return FunctionType(function.__code__, {**function.__globals__, **callees})
