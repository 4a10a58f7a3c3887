import threading
import time

import numba
import numpy as np
import pytest

from streamsel.core.threads import in_order


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_each_item_is_worked_once_and_only_a_few_ahead(monkeypatch, threads):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
    pauses, begun, workers = np.random.default_rng(0).exponential(0.001, 100), [], set()

    def work(item):
        begun.append(item)
        workers.add(threading.get_ident())
        time.sleep(pauses[item])
        return -item

    for place, result in enumerate(in_order(work, range(100))):
        assert result == -place
        assert len(begun) <= place + 3 * threads
    assert sorted(begun) == list(range(100))
    assert len(workers) <= threads


def test_a_failure_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    with pytest.raises(ZeroDivisionError):
        list(in_order(lambda item: 1 / item, range(-20, 20)))
