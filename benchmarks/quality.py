"""The streaming core's selections beside fastcan's and chi2's, over ten arrival orders."""

import numpy as np

from benchmarks.common import SIZES, heading, row
from benchmarks.splits import Trial
from streamsel import StreamSelector

ORDERS = 10
SHARES = 0.5, 0.6, 0.7, 0.8, 0.9


def streamed(trial, k, seed, rule="joint"):
    order = np.random.default_rng(seed).permutation(trial.X.shape[1])

    def select(X, Y, fold):
        selector = StreamSelector(Y, k, rule)
        selector.add_many(X[:, order], order, categorical=trial.data.categorical[order])
        return selector.selected

    return trial.score(select)


def main():
    columns = "joint", "least", "most", "fastcan", "chi2", "lead", "pairwise", "joint, no k", "its size"
    heading("Average precision of ML-kNN", "set", "k", *columns)
    runs, others, smaller = [], [], []
    for name, k in SIZES.items():
        trial = Trial(name)
        runs.append([streamed(trial, k, seed)[0] for seed in range(ORDERS)])
        others.append(
            [trial.fastcan(k), trial.chi2(k), streamed(trial, k, 0, "pairwise")[0], *streamed(trial, None, 0)]
        )
        smaller.append([streamed(trial, round(share * k), 0)[0] for share in SHARES])
        line(name, k, runs[-1], *others[-1])
    line("mean", "", np.mean(runs, axis=0), *np.mean(others, axis=0))
    heading("With fewer features than fastcan", "share of its k", *(f"{share:.0%}" for share in SHARES))
    row("mean lead", *(f"{lead:+.4f}" for lead in np.mean(smaller, axis=0) - np.mean(others, axis=0)[0]))


def line(name, k, runs, fastcan, chi2, pairwise, unbounded, size):
    lead = f"{np.mean(runs) - max(fastcan, chi2):+.4f}"
    row(name, k, np.mean(runs), min(runs), max(runs), fastcan, chi2, lead, pairwise, unbounded, round(size))
