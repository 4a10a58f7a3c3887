"""The public sets, the peers, and how things are timed and printed."""

import os
import sys
import time
from pathlib import Path

import numpy as np
from fastcan import FastCan
from scipy import sparse
from sklearn.feature_selection import chi2

from streamsel.connectors import read_arff

PAPER_SIZES = {"flags": 8, "emotions": 28, "cal500": 27, "birds": 78, "yeast": 30, "scene": 88}
TEXT_SETS = [
    "enron",
    "medical",
    "bibtex",
    "delicious",
    "slashdot",
    "business",
    "computers",
    "business-wide",
    "arts-wide",
]
SIZES = PAPER_SIZES | dict.fromkeys(["genbase", *TEXT_SETS], 50)


def public_path(*parts):
    if not os.environ.get("STREAMSEL_DATA"):
        sys.exit("Set STREAMSEL_DATA to the folder that holds the public data folder.")
    return Path(os.environ["STREAMSEL_DATA"], *parts)


def data_path(name):
    return public_path("data", f"{name}.arff.xz")


def load(name):
    return read_arff(data_path(name))


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def by_fastcan(X, Y, k):
    """fastcan takes dense data with no constant column. Its eta form gives the same picks, faster for many labels."""
    X, Y = dense(X), Y[:, Y.std(axis=0) > 0].astype(float)
    varies = np.flatnonzero(np.ptp(X, axis=0) > 0)
    eta = Y.shape[1] > 100 and len(X) > len(varies) + Y.shape[1]
    return varies[FastCan(k, eta=eta, verbose=0).fit(X[:, varies], Y).indices_]


def by_chi2(X, Y, k):
    """chi2 takes no negative value, so dense features are scaled to [0, 1]. It is undefined on an unused label."""
    if not sparse.issparse(X):
        X = (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-300)
    return np.argsort(-np.nan_to_num(chi2(X, Y[:, Y.any(axis=0)])[0]), kind="stable")[:k]


def best_times(*works, repeats=5):
    """Return the least seconds of each. They take turns, so that a busy moment hits all alike."""
    times = np.empty((repeats, len(works)))
    for turn, which in np.ndindex(times.shape):
        start = time.perf_counter()
        works[which]()
        times[turn, which] = time.perf_counter() - start
    return times.min(axis=0)


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
