"""Generated data in the shapes that users bring."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse


class Case(NamedTuple):
    """A `twin` has an earlier case's values in another storage, which a file, a message or a dict does not keep."""

    name: str
    X: Any
    Y: Any
    k: int | None = 50
    categorical: Any = None
    twin: bool = False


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
    yield Case("tiny: 100 x 20", *table(100, 20, 3), 5)
    yield Case("tall: 1,000,000 x 50", *table(1_000_000, 50, 10), 20)
    yield Case("wide: 2,000 x 1,000,000, sparse", *table(2000, 1_000_000, density=0.005))
    yield Case("1,000 labels", *table(5000, 1000, 1000))
    X, Y = table(5000, 2000)
    yield Case("k=500", X, Y, 500)
    yield Case("no k", X, Y, None)
    yield Case("float64, F order", X, Y)
    for dtype, order in [("float64", "C"), ("float32", "F"), ("float32", "C")]:
        yield Case(f"{dtype}, {order} order", np.asarray(X, dtype, order), Y, twin=True)
    yield Case("pandas", pd.DataFrame(X), Y, twin=True)
    yield Case("polars", pl.DataFrame(X), Y, twin=True)
    yield Case("nominal", np.floor(X * 6), Y, categorical=np.ones(2000, bool))
    yield Case("missing values", np.where(X[::-1] < 0.1, np.nan, X), Y)
    yield Case("all relevant, rising", X + np.linspace(0.1, 0.6, 2000) * np.tile(Y, 100), Y)
    X, Y = table(20_000, 20_000, density=0.005)
    yield Case("CSC", X, Y)
    yield Case("CSR", X.tocsr(), Y, twin=True)


def has_gaps(case):
    return isinstance(case.X, np.ndarray) and np.isnan(case.X).any()


def dict_rows(case, count):
    """Return the first rows as river takes them."""
    X, labels = case.X[:count], [dict(enumerate(y)) for y in case.Y[:count].tolist()]
    if sparse.issparse(X):
        X = X.tolil()
        rows = [dict(zip(*row, strict=True)) for row in zip(X.rows, X.data, strict=True)]
    else:
        rows = [dict(enumerate(x)) for x in (X if case.categorical is None else X.astype(str)).tolist()]
    return list(zip(rows, labels, strict=True))


def write_file(case, path):
    """Write ARFF with six decimals, and the labels last."""
    X, Y = case.X, case.Y.astype(int)
    kind = "numeric" if case.categorical is None else "{0,1,2,3,4,5}"
    with open(path, "w") as file:
        file.write(f"@relation 'generated: -C -{Y.shape[1]}'\n")
        file.writelines(f"@attribute f{column} {kind}\n" for column in range(X.shape[1]))
        file.writelines(f"@attribute y{label} {{0,1}}\n" for label in range(Y.shape[1]))
        file.write("@data\n")
        if sparse.issparse(X):
            cells = sparse.hstack([X, Y]).tolil()
            for row in zip(cells.rows, cells.data, strict=True):
                file.write("{" + ",".join(f"{at} {value:.6g}" for at, value in zip(*row, strict=True)) + "}\n")
        else:
            frame = pl.DataFrame(X if case.categorical is None else X.astype(int), nan_to_null=True)
            frame = frame.hstack(pl.DataFrame(Y, schema=[f"y{label}" for label in range(Y.shape[1])]))
            file.write(frame.write_csv(include_header=False, float_precision=6, null_value="?"))
