"""Runs the package's own CUDA device, and `cupyx.jit`'s own launcher, on the stand-ins."""

import re
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from cupyx.jit import _interface

from garlic_gpu import compute
from garlic_gpu.compute import cuda
from tests.gpu_proof import card, host_build
from tests.gpu_proof.card import DeviceMisuse
from tests.gpu_proof.strict_cupy import DeviceArray, strict_cupy
from tests.gpu_proof.strict_torch import pretend_cuda, strict_torch


def full_name(kernel):
    return f"{kernel.function.__module__.rpartition('.')[2]}.{kernel.name}"


def _launcher(kernel, source, options, name, random):
    declared = re.sub("<.*?>", "", re.search(rf"__global__ void {name}\((.*)\)", source)[1])
    parameters = [declaration.split()[-1] for declaration in declared.split(",")]

    def launch(grid, block, arguments, *_):
        if not (0 < grid[0] < 2**31 and 0 < block[0] <= 1024):
            raise DeviceMisuse(f"{name} is launched on {grid} blocks of {block}")
        if any(isinstance(argument, DeviceArray) and not argument.ndim for argument in arguments):
            raise DeviceMisuse(f"{name} gets a device array with no axis, where the CPU has a scalar")
        values = [argument.memory if isinstance(argument, DeviceArray) else argument for argument in arguments]
        order = random.permutation(grid[0] * block[0])
        work, races = host_build.run(source, name, grid[0], block[0], values, order)
        raced = tuple(parameters[index] for index in races)
        launched = card.Launch(
            full_name(kernel), source, options, int(values[0]), int(work.max()), int(work.sum()), raced
        )
        card.ledger.launches.append(launched)

    return launch


def _forget_devices():
    compute._open.cache_clear()
    cuda.compiled.cache_clear()


@contextmanager
def simulated_gpu(seed=0):
    """Within this, `device="cuda"` works. `seed` decides the order of threads."""
    random, latest, real_launch = np.random.default_rng(seed), threading.local(), cuda.Cuda.launch

    def launch(device, kernel, *arguments):
        latest.kernel = kernel
        real_launch(device, kernel, *arguments)

    def compile_with_cache(source, options, **_):
        return SimpleNamespace(get_function=lambda name: _launcher(latest.kernel, source, options, name, random))

    with ExitStack() as stack:
        for owner, name, stand_in in (
            (cuda, "cupy", strict_cupy),
            (cuda, "torch", strict_torch),
            (cuda.Cuda, "xp", strict_cupy),
            (cuda.Cuda, "launch", launch),
            (compute, "_why_no_gpu", lambda: None),
            (
                _interface,
                "cupy",
                SimpleNamespace(ndarray=DeviceArray, cuda=strict_cupy.cuda, _util=_interface.cupy._util),
            ),
            (_interface, "core", SimpleNamespace(compile_with_cache=compile_with_cache)),
        ):
            stack.enter_context(patch.object(owner, name, stand_in))
        stack.enter_context(pretend_cuda())
        stack.callback(_forget_devices)
        _forget_devices()
        yield compute.select_device("cuda")
