"""Builds the CUDA C++ that `cupyx.jit` generates with g++, and runs its threads on the host."""

import ctypes
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

HERE = Path(__file__).parent
# Fused multiply-adds, as on a GPU, where the host has them.
FLAGS = ["-std=c++17", "-O1", "-fexpensive-optimizations", "-march=native", "-ffp-contract=fast", "-fPIC", "-w"]
FLAGS += ["-fno-exceptions"]
CHECKS = "-fsanitize=signed-integer-overflow,shift-exponent,float-cast-overflow"


class KernelFault(AssertionError):
    """A kernel did something whose result is undefined on a GPU."""


def _gxx(*arguments, source=""):
    built = subprocess.run(["g++", *FLAGS, *arguments], input=source, text=True, capture_output=True)
    assert built.returncode == 0, f"{source}\n{built.stderr[:4000]}"


@cache
def _workshop():
    """A folder with the launcher and the precompiled header, removed at exit; and the launcher."""
    folder = tempfile.TemporaryDirectory(prefix="host-kernels-")
    header = shutil.copy(HERE / "host_kernel.h", folder.name)
    _gxx(CHECKS, header)
    _gxx("-O2", "-shared", HERE / "host_launch.cpp", "-o", f"{folder.name}/launch.so")
    launch = ctypes.PyDLL(f"{folder.name}/launch.so").launch  # PyDLL holds the GIL: the launcher has global state
    launch.restype = ctypes.c_char_p
    return folder, launch


@cache
def build(source, name):
    folder = Path(_workshop()[0].name)
    stem = tempfile.mkdtemp(dir=folder)
    body = re.sub(r'#include .*|extern "C"', "", source)
    entry = f'extern "C" void thread_entry(void** arguments) {{ run_thread({name}, arguments); }}'
    code = f'#include "host_kernel.h"\n{body}\n{entry}'
    _gxx(CHECKS, "-fvisibility-inlines-hidden", f"-I{folder}", "-c", "-xc++", "-", "-o", f"{stem}/k.o", source=code)
    _gxx("-shared", "-Wl,-Bsymbolic", f"{stem}/k.o", folder / "launch.so", "-o", f"{stem}/k.so")
    return ctypes.CDLL(f"{stem}/k.so").thread_entry


def _packed(argument):
    if isinstance(argument, np.ndarray):
        return np.array([argument.ctypes.data, *argument.shape, *argument.strides], np.int64)
    return np.array([argument])


def run(source, name, blocks, block_size, arguments, order):
    """Returns each thread's number of array accesses, and the indices of the arguments with a write race."""
    packed = [_packed(argument) for argument in arguments]
    pointers = np.array([argument.ctypes.data for argument in packed], np.int64)
    work, races = np.zeros(len(order), np.int64), np.zeros(len(arguments), bool)
    spans = np.array([byte_bounds(a) if isinstance(a, np.ndarray) else (0, 0) for a in arguments], np.int64)
    grid = blocks, block_size, order.ctypes
    fault = _workshop()[1](
        build(source, name), pointers.ctypes, len(spans), spans.ctypes, *grid, work.ctypes, races.ctypes
    )
    if fault:
        raise KernelFault(f"{name}: {fault.decode()}")
    return work, np.flatnonzero(races)
