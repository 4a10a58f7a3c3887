"""MFWIG beside the top k by mutual information, chi2 and fastcan."""

import numpy as np

from benchmarks.common import PAPER_SIZES, TEXT_SETS, best_times, by_fastcan, heading, load, row
from benchmarks.splits import Trial
from streamsel.methods.mfwig import mfwig
from streamsel.methods.problem import Problem

K = 50


def by_mfwig(trial, k):
    return trial.score(lambda X, Y, fold: mfwig(Problem(X, Y, trial.data.categorical), k).columns)


def by_information(trial, k):
    def select(X, Y, fold):
        return np.argsort(-Problem(X, Y, trial.data.categorical).relevance, kind="stable")[:k]

    return trial.score(select)[0]


def paper_sizes():
    heading("Average precision at the paper's sizes", "set", "k", "MFWIG", "top k by MI", "without k", "its size")
    means = []
    for name, k in PAPER_SIZES.items():
        trial = Trial(name)
        free, size = by_mfwig(trial, None)
        means.append([by_mfwig(trial, k)[0], by_information(trial, k), free])
        row(name, k, *means[-1], round(size))
    row("mean", "", *(f"{mean:.4f}" for mean in np.mean(means, axis=0)), "")


def text():
    heading("Average precision on multi-label text at k=50", "set", "MFWIG", "top k by MI", "chi2")
    means = []
    for name in TEXT_SETS:
        trial = Trial(name)
        means.append([by_mfwig(trial, K)[0], by_information(trial, K), trial.chi2(K)])
        row(name, *means[-1])
    row("mean", *np.mean(means, axis=0))


def speed():
    heading("Speed of MFWIG at k=50", "data", "ours, s", "fastcan, s", "ours / theirs")
    data = load("business")
    for rows in (len(data.Y), 1000):
        X, Y = data.X[:rows], data.Y[:rows]
        ours, theirs = best_times(
            lambda X=X, Y=Y: mfwig(Problem(X, Y), K), lambda X=X, Y=Y: by_fastcan(X, Y, K), repeats=3
        )
        row(f"business, {rows:,} rows", ours, theirs, f"{ours / theirs:.2f}")


def main():
    paper_sizes()
    text()
    speed()
