"""Time `streamsel select` on a CSV file beside a process that only reads it with pandas."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import best_times, heading, row

SHAPES = (200_000, 100), (2_000, 10_000)
CELLS = {
    "floats": lambda X: X,
    "4 decimals": lambda X: X.round(4),
    "integers": lambda X: (X * 100).astype(int),
}
PANDAS_READS = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def process(*words):
    # Without bytecode, both sides would mostly time the compiling of their imports.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True, env=env)


def main():
    heading("`select` on CSV", "rows x columns", "cells", "pandas reads, s", "`select`, s", "`select` / pandas")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        ours = process("-m", "streamsel", "select", path, "--labels", "y")
        for rows, columns in SHAPES:
            X = np.random.default_rng(0).normal(size=(rows, columns))
            for kind, spell in CELLS.items():
                pl.DataFrame(spell(X)).with_columns(y=X[:, :5].sum(axis=1)).write_csv(path)
                reading, selecting = best_times(process("-c", PANDAS_READS, path), ours, repeats=3)
                row(f"{rows:,} x {columns:,}", kind, reading, selecting, f"{selecting / reading:.2f}")
