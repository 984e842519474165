"""Lets PyTorch's CPU build act as if it had a GPU: a tensor is on it if its storage bears a mark."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tests.gpu_proof import card
from tests.gpu_proof.card import DeviceMisuse
from tests.gpu_proof.strict_cupy import DeviceArray

CUDA = torch.device("cuda", 0)
FETCHING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__"}
WAITING = {"nonzero", "unique", "masked_select", "bincount", "repeat_interleave", "argwhere"}
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
_thread = threading.local()


def _is_on_device(tensor):
    return hasattr(tensor.untyped_storage(), "on_device")


def _marked(tensor):
    tensor.untyped_storage().on_device = True
    return tensor


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _moved(tensor, to_device):
    if _is_on_device(tensor) == to_device:
        return tensor
    if not to_device:
        card.download(tensor.nbytes, "tensor.cpu")
        return tensor.clone()
    card.ledger.uploaded_bytes += tensor.nbytes
    card.wait("tensor.to")  # PyTorch waits for a copy from pageable memory
    return _marked(tensor.clone())


class _Mode(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), function.__name__
        if name == "__get__" and function.__self__.__name__ in ("is_cuda", "device") and _is_on_device(arguments[0]):
            return True if function.__self__.__name__ == "is_cuda" else CUDA
        if name in ("cpu", "cuda"):
            return _moved(arguments[0], name == "cuda")
        if name == "to":
            device, dtype, *_ = torch._C._nn._parse_to(*arguments[1:], **options)
            tensor = _moved(arguments[0], device.type == "cuda") if device else arguments[0]
            converted = tensor.to(dtype or tensor.dtype)
            return _marked(converted) if _is_on_device(tensor) else converted
        if name != "_parse_to" and torch.device(options.get("device") or "cpu").type == "cuda":
            result = function(*arguments, **{**options, "device": "cpu"})
            return _moved(result, True) if name in ("tensor", "as_tensor", "asarray") else _marked(result)
        tensors = _tensors(arguments, options)
        if name in MAY_MIX or not any(map(_is_on_device, tensors)):
            return function(*arguments, **options)
        self._account(name, tensors)
        result = function(*arguments, **options)
        made = _tensors(result)
        card.ledger.tensor_operations += any(not _is_on_device(tensor) for tensor in made)
        for tensor in made:
            _marked(tensor)
        return result

    @staticmethod
    def _account(name, tensors):
        if name in ("numpy", "__array__"):
            raise DeviceMisuse("a CUDA tensor is converted to NumPy without .cpu()")
        if any(tensor.ndim and not _is_on_device(tensor) for tensor in tensors):
            raise DeviceMisuse(f"torch {name} mixes CPU and CUDA tensors")
        if getattr(_thread, "stream", card.Stream.null.ptr) != card.current_stream().ptr:
            raise DeviceMisuse(f"torch {name} runs on another stream than CuPy's")
        if name in FETCHING:
            card.download(tensors[0].nbytes, f"tensor.{name}")
        elif name in WAITING or (name == "__getitem__" and any(t.dtype == torch.bool for t in tensors[1:])):
            card.wait(f"tensor.{name}")


@contextmanager
def pretend_cuda():
    """For the calling thread."""
    if getattr(_thread, "pretending", False):
        yield
        return
    _thread.pretending = True
    try:
        with _Mode():
            yield
    finally:
        _thread.pretending = False


@contextmanager
def _use_stream(pointer):
    outer, _thread.stream = getattr(_thread, "stream", card.Stream.null.ptr), pointer
    try:
        with pretend_cuda():
            yield
    finally:
        _thread.stream = outer


def _from_dlpack(array):
    if not isinstance(array, DeviceArray):
        raise DeviceMisuse("a host array is handed to PyTorch as a device array")
    tensor = torch.from_numpy(array.memory)
    with torch._C.DisableTorchFunction():
        return _marked(tensor)


class _StrictTorch:
    """What `compute.cuda` sees as `torch`."""

    from_dlpack = staticmethod(_from_dlpack)
    cuda = SimpleNamespace(
        ExternalStream=int,
        stream=_use_stream,
        empty_cache=lambda: card.wait("empty_cache"),
        OutOfMemoryError=torch.cuda.OutOfMemoryError,
    )

    def __getattr__(self, name):
        return getattr(torch, name)


strict_torch = _StrictTorch()
