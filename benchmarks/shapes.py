"""Every method through the library, on shapes of data that nothing was tuned to."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.feature_selection import chi2

from benchmarks.common import best_times, heading, row
from streamsel import StreamSelector
from streamsel.methods.fisher_nrs import fisher_nrs
from streamsel.methods.ig_mrmr import ig_mrmr
from streamsel.methods.mfwig import mfwig
from streamsel.methods.problem import Problem


def table(rows, columns, labels=20, density=None):
    """Return features that are never negative, and labels that up to 600 of them drive."""
    rng = np.random.default_rng(11)
    if density:
        X = sparse.random_array((rows, columns), density=density, format="csc", rng=rng)
    else:
        X = rng.random((columns, rows)).T
    drivers = min(columns // 2, 600)
    mix = rng.normal(size=(drivers, labels)) * (rng.random((drivers, labels)) < max(0.05, 3 / drivers))
    scores = X[:, :drivers] @ mix
    return X[:, rng.permutation(columns)], scores > np.quantile(scores, 0.85, axis=0)


def cases():
    """Yield a name, X, Y, k, and which columns are categorical."""
    yield "tiny: 100 x 20", *table(100, 20, 3), 5, None
    yield "tall: 1,000,000 x 50", *table(1_000_000, 50, 10), 20, None
    yield "wide: 2,000 x 1,000,000, sparse", *table(2000, 1_000_000, density=0.005), 50, None
    yield "1,000 labels", *table(5000, 1000, 1000), 50, None
    X, Y = table(5000, 2000)
    yield "k=500", X, Y, 500, None
    yield "no k", X, Y, None, None
    for dtype in ("float32", "float64"):
        for order in "CF":
            yield f"{dtype}, {order} order", np.asarray(X, dtype, order), Y, 50, None
    yield "pandas", pd.DataFrame(X), Y, 50, None
    yield "polars", pl.DataFrame(X), Y, 50, None
    yield "nominal", np.floor(X * 6), Y, 50, np.ones(2000, bool)
    yield "missing values", np.where(X[::-1] < 0.1, np.nan, X), Y, 50, None
    yield "all relevant, rising", X + np.linspace(0.1, 0.6, 2000) * np.tile(Y, 100), Y, 50, None
    X, Y = table(20_000, 20_000, density=0.005)
    yield "CSC", X, Y, 50, None
    yield "CSR", X.tocsr(), Y, 50, None


def peak(work):
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def compare(name, X, Y, k, categorical):
    has_gaps = isinstance(X, np.ndarray) and np.isnan(X).any()
    (peer,) = best_times((lambda: np.nansum(X)) if has_gaps else (lambda: chi2(X, Y)), repeats=3)
    works = [lambda: StreamSelector(Y, k).add_many(X, categorical=categorical)]
    works += [partial(lambda m: m(Problem(X, Y, categorical), k), method) for method in (fisher_nrs, mfwig, ig_mrmr)]
    cells = []
    for work in works:
        most, (seconds,) = peak(work), best_times(work, repeats=1)
        cells.append(f"{seconds * 1e3:,.0f} ms, {most / 1e6:,.0f} MB, {peer / seconds:.2g}x")
    row(name, "one pass" if has_gaps else "chi2", *cells)


def main():
    X, Y = table(200, 20)
    for method in (fisher_nrs, mfwig, ig_mrmr):  # Loads the kernels.
        method(Problem(X, Y), 5)
    StreamSelector(Y).add_many(X)
    heading("Time, peak memory, and speed relative to a peer", "data", "peer", "OMSFS", "FisherNRS", "MFWIG", "IGMRMR")
    for case in cases():
        compare(*case)
    growth()


def growth():
    heading("The core on ten times the data", "ten times the", "time")
    for name, small, large in [("rows", (20_000, 200), (200_000, 200)), ("features", (2000, 2000), (2000, 20_000))]:
        runs = [partial(lambda X, Y: StreamSelector(Y, 50).add_many(X), *table(*shape)) for shape in (small, large)]
        less, more = best_times(*runs, repeats=3)
        row(name, f"{more / less:.1f}x")
