"""The streaming core's time beside chi2's and fastcan's, and its memory over a long stream."""

import gc
import tracemalloc
from functools import partial

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.feature_selection import chi2

from benchmarks.common import best_times, by_fastcan, heading, load, row
from streamsel import StreamSelector


def main():
    heading("Speed of the core", "case", "ours, ms", "against", "theirs, ms", "theirs / ours")
    data = load("business-wide")
    X, rows, Y = data.X, data.X.tocsr(), data.Y.astype(np.uint8)
    works = lambda: StreamSelector(Y, 50).add_many(X), lambda: chi2(X, Y), lambda: chi2(rows, Y)
    # After chi2, a BLAS thread spins for a while and holds a core, so the order of the turns matters.
    timings = {
        "in turn": best_times(*works, repeats=20),
        "each apart": [best_times(work, repeats=20)[0] for work in works],
    }
    for order, (ours, *theirs) in timings.items():
        for form, seconds in zip(("CSC", "CSR"), theirs, strict=True):
            line(f"business-wide, CSC, {order}", ours, f"chi2, {form}", seconds)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 5000))
    Y = X[:, rng.choice(5000, 100)] @ rng.normal(size=(100, 30)) > 5
    (fastcan,) = best_times(lambda: by_fastcan(X, Y, 50), repeats=1)
    for order in "CF":
        dense_case(np.asarray(X, order=order), Y, f"5,000 x 5,000, 30 labels, {order} order", fastcan)
    tall(rng)
    memory(rng)


def tall(rng):
    """Many drivers on many rows, where each change of the members is dear."""
    X = rng.normal(size=(50, 1_000_000)).T
    amount = X[:, :40:2] @ rng.normal(size=20) + X[:, 0] * X[:, 2] + rng.logistic(size=len(X))
    for name, y, model in ("a label", amount > 1, LGBMClassifier), ("a number", amount, LGBMRegressor):
        works = lambda y=y: StreamSelector(y).add_many(X), partial(model(verbose=-1).fit, X, y)
        ours, theirs = best_times(*works, repeats=2)
        line(f"1,000,000 x 50, 20 drivers, {name}", ours, "LightGBM", theirs)


def dense_case(X, Y, case, fastcan):
    def one_by_one():
        selector = StreamSelector(Y, 50)
        for name, column in enumerate(X.T):
            selector.add(name, column)

    many, single = best_times(lambda: StreamSelector(Y, 50).add_many(X), one_by_one)
    line(case, many, "fastcan", fastcan)
    line(case, many, "our own `add`", single)


def line(case, ours, peer, theirs):
    row(case, f"{ours * 1e3:,.0f}", peer, f"{theirs * 1e3:,.0f}", f"{theirs / ours:.1f}")


def memory(rng):
    heading("Memory of the core: 2,000 rows, k=50", "features seen", "held, kB", "ratio to the first")
    Y = rng.random((2000, 30)) < 0.1
    StreamSelector(Y).add_many(sparse.csc_array(Y))  # Loads the kernels, which are not the selector's memory.
    tracemalloc.start()
    selector, first = StreamSelector(Y, 50), None
    while selector.seen < 1_000_000:
        useful = sparse.csc_array(Y & (rng.random(Y.shape) < 0.3))
        selector.add_many(sparse.hstack([useful, sparse.random_array((2000, 9970), density=0.01, rng=rng)]))
        if selector.seen in (100_000, 1_000_000):
            gc.collect()
            held = tracemalloc.get_traced_memory()[0]
            first = first or held
            row(f"{selector.seen:,}", f"{held / 1e3:,.0f}", held / first)
    tracemalloc.stop()
