"""The default rule on ordinary tables, beside LightGBM's gain importance and fastcan."""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import by_fastcan, heading, public_path, row
from streamsel import StreamSelector

TABLES = [
    *("ames", "attrition", "churn", "concrete", "cpu-act", "elevators", "hotel", "hypothyroid"),
    *("kin8nm", "kr-vs-kp", "loans", "madelon", "puma32H", "segment", "spambase"),
]
WIDE_TABLES = ["ames", "spambase"]
TARGET_COUNTS = {"atp1d": 6, "oes97": 16, "wq": 14}
MOST_ROWS, WIDTH, WIDE = 6000, 300, 10_000
SEEDS, ORDERS = (0, 1), 10
# One decoy in four is a copy, in which this share of the rows has another row's value.
COPY_NOISE = 0.3


def read(name):
    return pd.read_parquet(public_path("tables", f"{name}.parquet"))


def streamed(X, y, k):
    selector = StreamSelector(y, k)
    selector.add_many(X)
    return selector.selected


def processor_time(work, *arguments):
    """Return what `work` gives, and its seconds over all threads."""
    start = time.process_time()
    return work(*arguments), time.process_time() - start


class Haystack:
    """A table's columns among decoys. Two thirds of the rows select and learn, and the others score."""

    def __init__(self, name, seed, width=WIDTH):
        rng, table = np.random.default_rng(seed), read(name)
        table = table.sample(min(len(table), MOST_ROWS), random_state=rng, ignore_index=True)
        real, y = table.iloc[:, :-1], table.iloc[:, -1]
        rows, count = real.shape
        columns = [("real", real.iloc[:, at].array) for at in range(count)]
        for decoy in range(width - count):
            kind, moved = ("noise", 1) if decoy % 4 else ("copy", COPY_NOISE)
            donors = np.where(rng.random(rows) < moved, rng.permutation(rows), np.arange(rows))
            columns.append((kind, columns[rng.integers(count)][1].take(donors)))
        kinds, values = zip(*(columns[at] for at in rng.permutation(len(columns))), strict=True)
        X, cut = pd.DataFrame(dict(enumerate(values))), rows * 2 // 3
        self.X, self.y, self._X_test, self._y_test = X[:cut], y[:cut], X[cut:], y[cut:]
        self.kinds, self.k = np.array(kinds), 20 if count >= 100 else int(np.clip(count // 3, 4, 16))
        self._has_classes = isinstance(y.dtype, pd.CategoricalDtype)

    def by_stream(self):
        return streamed(self.X, self.y, self.k)

    def by_gain(self):
        return np.argsort(-self._boosted(self.X).feature_importances_, kind="stable")[: self.k]

    def score(self, columns):
        """Return the R² of LightGBM on these columns; for classes, that of its probabilities."""
        if not (columns := sorted(columns)):
            return 0.0
        model, X, y = self._boosted(self.X[columns]), self._X_test[columns], self._y_test.to_numpy()
        if not self._has_classes:
            return r2_score(y, model.predict(X))
        truth = np.equal.outer(y, model.classes_)
        return 1 - np.mean((model.predict_proba(X) - truth) ** 2) / truth.var(axis=0).mean()

    def _boosted(self, X):
        kind = LGBMClassifier if self._has_classes else LGBMRegressor
        model = kind(importance_type="gain", min_child_weight=0.01, reg_lambda=1, n_jobs=1, verbose=-1)
        if self._has_classes and self.y.nunique() > 3:  # Each round grows a tree for every class.
            model.set_params(n_estimators=40, learning_rate=0.2)
        return model.fit(X, self.y)


def compared(stack):
    free = streamed(stack.X, stack.y, None)  # First, so that loading the kernels is not timed.
    (ours, our_time), (theirs, their_time) = map(processor_time, (stack.by_stream, stack.by_gain))
    scores = map(stack.score, (ours, theirs, free, np.flatnonzero(stack.kinds == "real")))
    decoys = (np.count_nonzero(stack.kinds[free] == kind) for kind in ("copy", "noise"))
    return stack.k, *scores, len(free), *decoys, our_time, their_time


def comparison(names=TABLES):
    def line(name, figures):
        k, *scores, size, copies, noise, ours, theirs = figures
        row(name, f"{k:.0f}", *scores, *(f"{n:.1f}" for n in (size, copies, noise)), ours, theirs, round(theirs / ours))

    scores = "with k", "LightGBM", "no k", "real columns"
    counts, times = ("size, no k", "copies", "noise"), ("seconds", "LightGBM's", "ratio")
    heading(f"R² of LightGBM on a selection from {WIDTH} columns", "table", "k", *scores, *counts, *times)
    results = []
    for name in names:
        results.append(np.mean([compared(Haystack(name, seed)) for seed in SEEDS], axis=0))
        line(name, results[-1])
    line("mean", np.mean(results, axis=0))


def orders(names=TABLES):
    def line(name, scores):
        row(name, *(figure for some in scores for figure in (some.mean(), some.std(ddof=1), some.min(), some.max())))

    spread = "deviation", "least", "most"
    heading(f"R² over {ORDERS} arrival orders", "table", "with k", *spread, "no k", *spread)
    results = []
    for name in names:
        stack = Haystack(name, SEEDS[0])
        shuffled = [stack.X.sample(frac=1, axis=1, random_state=seed) for seed in range(ORDERS)]
        results.append(np.array([[stack.score(streamed(X, stack.y, k)) for X in shuffled] for k in (stack.k, None)]))
        line(name, results[-1])
    line("mean of the tables", np.mean(results, axis=0))


def wide(names=WIDE_TABLES):
    heading(f"With k, at {WIDE:,} columns", "table", "rows", "R²", "LightGBM's", "seconds", "LightGBM's", "ratio")
    for name in names:
        stack = Haystack(name, SEEDS[0], WIDE)
        stack.by_stream()
        (ours, our_time), (theirs, their_time) = map(processor_time, (stack.by_stream, stack.by_gain))
        row(name, len(stack.y), *map(stack.score, (ours, theirs)), our_time, their_time, round(their_time / our_time))


def ridge_r2(X, Y, select):
    """Return the R² of all folds' predictions of all targets, each target standardised."""
    standard, predicted = StandardScaler().fit_transform(Y), np.zeros(Y.shape)
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        chosen = X[:, select(X[train], Y[train])]
        model = make_pipeline(StandardScaler(), Ridge()).fit(chosen[train], standard[train])
        predicted[test] = model.predict(chosen[test])
    return r2_score(standard, predicted, multioutput="variance_weighted")


def targets(names=TARGET_COUNTS, k=8):
    heading(f"Several numeric targets: R² of ridge regression at k={k}", "table", "streamsel", "fastcan")
    results = []
    for name in names:
        X, Y = np.hsplit(read(name).to_numpy(float), [-TARGET_COUNTS[name]])
        results.append([ridge_r2(X, Y, partial(select, k=k)) for select in (streamed, by_fastcan)])
        row(name, *results[-1])
    row("mean", *np.mean(results, axis=0))


PARTS = {part.__name__: part for part in (comparison, orders, wide, targets)}


def main():
    for part in PARTS.values():
        part()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("names", nargs="*", metavar="TABLE", help="(default: all of that part's)")
    args = parser.parse_args()
    PARTS[args.part](*[args.names] if args.names else [])
