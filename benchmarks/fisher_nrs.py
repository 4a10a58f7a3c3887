"""FisherNRS beside its Fisher ranking alone and chi2: precision, time and memory."""

import tracemalloc

import numpy as np

from benchmarks.common import PAPER_SIZES, SIZES, TEXT_SETS, best_times, by_chi2, by_fastcan, heading, load, row
from benchmarks.splits import Trial
from streamsel.evaluation import holdout
from streamsel.methods.fisher_nrs import fisher_nrs
from streamsel.methods.problem import Problem

COLUMNS = ["FisherNRS", "Fisher alone", "chi2", "without k", "its size"]


def selectors(k, categorical):
    def by_fisher(k, **options):
        return lambda X, Y, fold=0: fisher_nrs(Problem(X, Y, categorical), k, **options).columns

    return [by_fisher(k), by_fisher(k, rough_set=False), lambda X, Y, fold=0: by_chi2(X, Y, k), by_fisher(None)]


def published_split():
    heading("First 2,000 rows against the last 3,000, k = 100", "set", *COLUMNS)
    for name in ("business", "computers"):
        data = load(name)
        split = np.arange(2000), np.arange(2000, 5000)
        results = [holdout(data.X, data.Y, *split, select) for select in selectors(100, data.categorical)]
        row(name, *(metrics.average_precision for metrics, _ in results), results[-1][1])


def folds(title, names):
    heading(title, "set", *COLUMNS)
    table = []
    for name in names:
        trial = Trial(name)
        results = [trial.score(select) for select in selectors(SIZES[name], trial.data.categorical)]
        table.append([precision for precision, _ in results])
        row(name, *table[-1], round(results[-1][1]))
    row("mean", *np.mean(table, axis=0).tolist(), "")


def cost(name, rows, k, peer):
    data = load(name)
    X, Y = data.X[:rows], data.Y[:rows]
    works = [lambda select=select: select(X, Y) for select in selectors(k, data.categorical)[:2]]
    times = best_times(*works, *[lambda: by_fastcan(X, Y, k)] * peer, repeats=2).tolist()
    tracemalloc.start()
    works[0]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row(name, f"{len(Y):,}", k, *times, *["-"] * (not peer), round(peak / 1e6))


def main():
    published_split()
    folds("Text, k = 50", TEXT_SETS)
    folds("Dense and mixed sets", PAPER_SIZES)
    heading("Seconds", "set", "rows", "k", "FisherNRS", "Fisher alone", "fastcan", "peak MB")
    cost("business", 1000, 30, peer=True)
    cost("business", 2000, 100, peer=True)
    cost("business", None, 100, peer=True)
    cost("business-wide", None, 50, peer=False)
    cost("delicious", None, 50, peer=False)


if __name__ == "__main__":
    main()
