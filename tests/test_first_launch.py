import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba.core.dispatcher import Dispatcher

from garlic_gpu.compute import kernel
from garlic_gpu.compute.intrinsics import first, stride
from tests.toys import CPU


@kernel
def _double(n, values):
    for i in range(first(), n, stride()):
        values[i] *= 2


def test_threads_do_not_enter_numbas_lazy_set_up_together(monkeypatch):
    entered, prepare = [], Dispatcher._compile_for_args

    def slowly(dispatcher, *arguments):
        entered.append(threading.get_ident())
        time.sleep(0.2)
        return prepare(dispatcher, *arguments)

    monkeypatch.setattr(Dispatcher, "_compile_for_args", slowly)
    arrays = [np.full(3, float(k)) for k in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda values: _double(CPU, 3, values), arrays))
    assert len(entered) == 1
    assert [values.tolist() for values in arrays] == [[2.0 * k] * 3 for k in range(4)]
