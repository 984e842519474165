"""The proof's own checks can fail: each is shown a fault of the kind that it is there to catch."""

import numpy as np
import pytest
import torch
from cupy.cuda.compiler import CompileException

from garlic_gpu.compute import kernel, select_device
from garlic_gpu.compute.intrinsics import atomic_add, first, i64, stride
from tests.gpu_proof import card
from tests.gpu_proof.card import DeviceMisuse
from tests.gpu_proof.host_build import KernelFault
from tests.gpu_proof.nvrtc_build import compile_for


@kernel
def _toy_count(n, bins, counts, ticket, atomically):
    for i in range(first(), n, stride()):
        if atomically:
            ticket[i] = atomic_add(counts, bins[i, 1] % 3, 1)
        else:
            counts[bins[i, 1] % 3] += 1


@kernel
def _toy_look_up(n, places, table):
    for i in range(first(), n, stride()):
        places[i] = table[i64(places[i])]


@pytest.fixture
def gpu(simulated_gpu):
    with simulated_gpu() as device, device.queue():
        card.new_ledger()
        yield device


def count(device, atomically):
    bins, counts, ticket = np.arange(-300, 300).reshape(300, 2), np.zeros(3, np.int32), np.zeros(300, np.int32)
    arrays = [device.upload(array) for array in (bins, counts, ticket)]
    _toy_count(device, 300, *arrays, atomically)
    return device.download(arrays[1]), device.download(arrays[2])


def test_threads_run_once_each_and_out_of_order(gpu):
    (counts, ticket), (cpu_counts, cpu_ticket) = count(gpu, True), count(select_device("cpu"), True)
    assert counts.tolist() == cpu_counts.tolist() == [100, 100, 100]
    assert sorted(ticket) == sorted(cpu_ticket)
    assert np.mean(ticket == cpu_ticket) < 0.1
    (launch,) = card.ledger.launches
    assert (launch.threads, launch.most_work, launch.total_work, launch.raced_arguments) == (300, 3, 900, ())
    assert (card.ledger.uploaded_bytes, card.ledger.downloaded_bytes) == (4800 + 12 + 1200, 12 + 1200)
    assert card.ledger.synchronisations.total() == 2


def test_a_sum_without_an_atomic_is_seen_as_a_race(gpu):
    count(gpu, False)
    assert card.ledger.launches[0].raced_arguments == ("counts",)


@pytest.mark.parametrize(("place", "fault"), [(-1, "index -1 is outside"), (4, "index 4"), (np.nan, "does not fit")])
def test_undefined_behaviour_is_caught(gpu, place, fault):
    with pytest.raises(KernelFault, match=fault):
        _toy_look_up(gpu, 2, gpu.upload(np.array([0.0, place])), gpu.xp.ones(4))


def test_nvrtc_refuses_what_only_the_host_can_build(gpu):
    count(gpu, True)
    launch = card.ledger.launches[0]
    assert 0 < compile_for("sm_80", launch.source, launch.options).registers < 64
    with pytest.raises(CompileException, match="check_index"):
        compile_for("sm_80", launch.source + "void f() { check_index(0, 1); }", launch.options)


MISUSES = {
    "host operand": lambda gpu, a: a + np.ones(3),
    "host operand first": lambda gpu, a: np.ones(3) * a,
    "host index": lambda gpu, a: a[np.arange(2)],
    "device index into a host array": lambda gpu, a: np.ones(3)[a],
    "implicit download": lambda gpu, a: np.asarray(a),
    "host part": lambda gpu, a: gpu.xp.concatenate([a, np.arange(2)]),
    "no such function": lambda gpu, a: gpu.xp.busday_count(a, a),
    "no such option": lambda gpu, a: gpu.xp.sum(a, where=a > 0),
    "no such ufunc option": lambda gpu, a: gpu.xp.add(a, 1, where=a > 0),
    "no such ufunc method": lambda gpu, a: gpu.xp.maximum.accumulate(a),
    "no such method": lambda gpu, a: a.resize(5),
    "slice by a device scalar": lambda gpu, a: a[: a[1]],
    "ambiguous scatter": lambda gpu, a: a.__setitem__(a * 0, a),
    "host array to a kernel": lambda gpu, a: _toy_look_up(gpu, 1, np.zeros(1), a),
    "device scalar to a kernel": lambda gpu, a: _toy_count(gpu, 1, a[None], a.astype("i4"), a, a[0]),
    "CPU tensor": lambda gpu, a: gpu.to_torch(a) + torch.ones(3),
    "CPU network": lambda gpu, a: torch.nn.Linear(3, 1)(gpu.to_torch(a).float()),
    "tensor to NumPy": lambda gpu, a: (gpu.to_torch(a) * 2).numpy(),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse_of_device_arrays_is_refused(gpu, misuse):
    with pytest.raises((DeviceMisuse, AttributeError, TypeError, IndexError)):
        MISUSES[misuse](gpu, gpu.xp.arange(3))


def test_a_network_on_the_device_takes_device_arrays(gpu):
    network = torch.nn.Linear(3, 1)
    expected = network(torch.ones(3))
    result = network.to(gpu.name)(gpu.to_torch(gpu.xp.ones(3, np.float32)))
    assert result.is_cuda
    assert result.cpu() == expected


def test_an_array_from_another_stream_needs_a_synchronisation(gpu):
    array = gpu.xp.ones(3)
    with gpu.queue(), pytest.raises(DeviceMisuse, match="stream"):
        array.sum()
    gpu.download(array)
    with gpu.queue():
        assert float(array.sum()) == 3
