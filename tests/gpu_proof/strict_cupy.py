"""A stand-in for CuPy that computes with NumPy, and refuses what the installed CuPy lacks or would refuse.

It is stricter than CuPy in two ways: a host array is no index, and `empty` is filled with rubbish.
"""

import inspect
import operator
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import cupy
import numpy as np
import torch

from tests.gpu_proof import card
from tests.gpu_proof.card import DeviceMisuse

# The size of the result, or a check of the input, is read back from the device. Thrust waits after a sort.
WAITING = {"nonzero", "flatnonzero", "argwhere", "unique", "bincount", "compress", "extract", "histogram", "isin"}
WAITING |= {"sort", "argsort", "lexsort", "array_equal"}
VIEWS = {"reshape", "ravel", "view", "transpose", "squeeze", "swapaxes", "broadcast_to", "expand_dims"}
SCATTER_TYPES = {
    "add": ("int32", "uint32", "int64", "uint64", "float16", "float32", "float64"),
    "maximum": ("int32", "uint32", "uint64", "float32", "float64"),
    "minimum": ("int32", "uint32", "uint64", "float32", "float64"),
}
UFUNC_METHODS = {
    "at": SCATTER_TYPES,
    "reduceat": ("add",),
    "accumulate": ("add", "multiply"),
    "reduce": ("add", "multiply", "maximum", "minimum"),
}


class DeviceArray:
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, memory):
        self._memory, self._pending = np.asarray(memory), card.Pending()

    @property
    def memory(self):
        self._pending.check()
        return self._memory

    @property
    def T(self):
        return DeviceArray(self.memory.T)

    @property
    def _c_contiguous(self):
        return self._memory.flags.c_contiguous

    _index_32_bits = True

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(cupy.ndarray, name):
            raise AttributeError(f"cupy.ndarray has no attribute {name}")
        if name in ("shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"):
            return getattr(self._memory, name)
        if name in ("get", "item", "tolist"):
            return partial(self._fetch, getattr(np.ndarray, "copy" if name == "get" else name), name)
        return partial(_apply, name, getattr(np.ndarray, name), self)

    def _fetch(self, convert, cause):
        card.download(self.nbytes, cause)
        return convert(self.memory)

    def __array__(self, *_, **__):
        raise DeviceMisuse("a device array is converted to NumPy implicitly")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        function = getattr(strict_cupy, ufunc.__name__)
        return (function if method == "__call__" else getattr(function, method))(*arguments, **options)

    def __array_function__(self, function, _, arguments, options):
        return getattr(strict_cupy, function.__name__)(*arguments, **options)

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key):
        index = _index(key)
        if any(isinstance(part, np.ndarray) for part in index):
            card.ledger.array_operations += 1
            return DeviceArray(np.asarray(self.memory[index], order="C"))
        return DeviceArray(self.memory[index if any(part is ... for part in index) else (*index, ...)])

    def __setitem__(self, key, value):
        index, value = _index(key), _operand(value)
        card.ledger.array_operations += 1
        self.memory[index] = value
        if any(isinstance(part, np.ndarray) for part in index):
            expected = np.broadcast_to(np.asarray(value).astype(self.dtype), self.memory[index].shape)
            if not np.array_equal(self.memory[index], expected, equal_nan=True):
                raise DeviceMisuse("an index is assigned two values, and a GPU may keep either")


def _add_operators():
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor matmul".split():
        for variant in f"__{name}__", f"__r{name}__", f"__i{name}__":
            _add_operator(variant)
    for name in "lt le gt ge eq ne neg pos abs invert".split():
        _add_operator(f"__{name}__")
    for convert in int, float, bool:
        name = convert.__name__
        setattr(DeviceArray, f"__{name}__", lambda self, convert=convert, name=name: self._fetch(convert, name))


def _add_operator(name):
    def method(*operands):
        if any(isinstance(operand, list | tuple) for operand in operands):
            raise DeviceMisuse(f"{name} of a device array and a list")
        return _apply(name, getattr(np.ndarray, name), *operands)

    setattr(DeviceArray, name, method)


_add_operators()


def _operand(value):
    if isinstance(value, DeviceArray):
        return value.memory
    if isinstance(value, np.ndarray):
        raise DeviceMisuse(f"a host array of shape {value.shape} is mixed with device arrays")
    return type(value)(map(_operand, value)) if type(value) in (list, tuple) else value


def _index(key):
    parts = []
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, list):
            part = _upload(part)
        elif isinstance(part, slice):
            part = slice(*(None if end is None else operator.index(end) for end in (part.start, part.stop, part.step)))
        if isinstance(part, DeviceArray) and part.dtype == bool:
            card.wait("boolean index")
        parts.append(_operand(part))
    return tuple(parts)


def _on_device(result):
    if isinstance(result, tuple | list):
        return type(result)(map(_on_device, result))
    return DeviceArray(result) if isinstance(result, np.ndarray | np.generic) else result


def _apply(name, function, *arguments, **options):
    repeats_by_array = name == "repeat" and not np.isscalar([*arguments, options.get("repeats")][1])
    if name in WAITING or repeats_by_array or (name == "where" and len(arguments) == 1):
        card.wait(name)
    if name in ("sort", "argsort"):
        if options.get("kind") not in (None, "stable"):
            raise DeviceMisuse("CuPy sorts only with kind='stable'")
        options["kind"] = "stable"
    if name == "interp" and not all(operand.flags.c_contiguous for operand in arguments[:3]):
        raise DeviceMisuse("cupy.interp takes only contiguous arrays")
    card.ledger.array_operations += name not in VIEWS and not name.startswith("empty")
    result = function(*_operand(arguments), **{key: _operand(value) for key, value in options.items()})
    if name.startswith("empty"):
        result.ravel("K").view(np.uint8)[:] = 1 if result.dtype == bool else 0x5A
    return _on_device(result)


def _upload(values, dtype=None, **options):
    if isinstance(values, DeviceArray):
        return _apply("asarray", np.asarray, values, dtype, **options)
    memory = np.array(values, dtype)
    if memory.dtype.kind not in "biufc":
        raise DeviceMisuse(f"CuPy has no arrays of {memory.dtype}")
    card.ledger.uploaded_bytes += memory.nbytes
    return DeviceArray(memory)


class _Function:
    def __init__(self, name):
        self._name, self._real, self._numpy = name, getattr(cupy, name), getattr(np, name)

    def __call__(self, *arguments, **options):
        if isinstance(self._real, cupy.ufunc):
            if set(options) - {"out", "dtype", "casting"} or any(isinstance(a, list | tuple) for a in arguments):
                raise DeviceMisuse(f"cupy.{self._name} takes only arrays and scalars, and out, dtype and casting")
        else:
            with suppress(ValueError):  # compiled functions have no signature
                inspect.signature(self._real).bind(*arguments, **options)
        return _apply(self._name, self._numpy, *arguments, **options)

    def __getattr__(self, method):
        if self._name not in UFUNC_METHODS.get(method, ()):
            raise DeviceMisuse(f"CuPy has no {self._name}.{method}")

        def call(array, *arguments, **options):
            if method == "at" and array.dtype.name not in SCATTER_TYPES[self._name]:
                raise DeviceMisuse(f"cupy.{self._name}.at does not take {array.dtype}")
            return _apply(method, getattr(self._numpy, method), array, *arguments, **options)

        return call


class _Pool:
    def free_all_blocks(self):
        card.wait("free_all_blocks")


class _StrictCupy:
    ndarray = DeviceArray
    asarray = staticmethod(_upload)
    get_default_memory_pool = get_default_pinned_memory_pool = _Pool
    cuda = SimpleNamespace(
        Stream=card.Stream,
        get_current_stream=card.current_stream,
        get_device_id=lambda: 0,
        memory=cupy.cuda.memory,
        runtime=SimpleNamespace(memGetInfo=lambda: (80 << 30, 80 << 30)),
    )

    @staticmethod
    def array(values, dtype=None):
        return _upload(values, dtype, copy=True)

    @staticmethod
    def from_dlpack(tensor):
        if not tensor.is_cuda:
            raise DeviceMisuse("a CPU tensor is handed to CuPy")
        with torch._C.DisableTorchFunction():
            return DeviceArray(np.from_dlpack(tensor))

    @staticmethod
    def asnumpy(array):
        return array.get() if isinstance(array, DeviceArray) else np.asarray(array)

    def __getattr__(self, name):
        real = getattr(cupy, name)
        return _Function(name) if callable(real) and real is not getattr(np, name) else real


strict_cupy = _StrictCupy()
