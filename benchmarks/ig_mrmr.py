"""IGMRMR beside plain information gain, chi2 and mrmrs."""

import mrmrs
import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import MultinomialNB

from benchmarks.common import TEXT_SETS, best_times, dense, heading, load, row
from benchmarks.splits import Trial
from streamsel import Categorical
from streamsel.methods.ig_mrmr import ig_mrmr, information_gain
from streamsel.methods.problem import Problem

K = 50


def by_gain(problem):
    return np.argsort(-information_gain(problem)[0], kind="stable")[:K]


def accuracy():
    heading("Naive Bayes accuracy at k=50, five folds", "set", "IGMRMR", "information gain")
    means = []
    for name in ("oh0", "tr11", "wap", "basehock"):
        data, folds = load(name), []
        X, y = data.X, data.Y[:, 0]
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(y, y):
            problem = Problem(X[train], Categorical(y[train]))
            picks = ig_mrmr(problem, K).columns, by_gain(problem)
            folds.append([MultinomialNB().fit(X[train][:, p], y[train]).score(X[test][:, p], y[test]) for p in picks])
        means.append(np.mean(folds, axis=0))
        row(name, *means[-1])
    row("mean", *(f"{mean:.4f}" for mean in np.mean(means, axis=0)))


def text():
    heading("Average precision on multi-label text at k=50", "set", "IGMRMR", "information gain", "chi2")
    means = []
    for name in TEXT_SETS:
        trial = Trial(name)
        ours = trial.score(lambda X, Y, fold: ig_mrmr(Problem(X, Y), K).columns)[0]
        means.append([ours, trial.score(lambda X, Y, fold: by_gain(Problem(X, Y)))[0], trial.chi2(K)])
        row(name, *means[-1])
    row("mean", *np.mean(means, axis=0))


def race(case, X, y):
    frame, target = pl.DataFrame(dense(X)), pl.Series("y", y.astype(int))
    ours, theirs = best_times(
        lambda: ig_mrmr(Problem(X, Categorical(y)), K),
        lambda: mrmrs.mrmr(frame, target, K, "classification"),
        repeats=3,
    )
    row(case, f"{ours * 1e3:,.0f}", f"{theirs * 1e3:,.0f}", f"{theirs / ours:.1f}")


def speed():
    heading("Speed of IGMRMR at k=50", "data", "ours, ms", "mrmrs, ms", "theirs / ours")
    data = load("wap")
    race("wap", data.X, data.Y[:, 0])
    X = (np.random.default_rng(0).random((5000, 1000)) < 0.3).astype(float)
    race("5,000 x 1,000 binary", X, X[:, :10].sum(axis=1) // 2)


def main():
    accuracy()
    text()
    speed()
