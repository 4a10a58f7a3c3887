"""The river transformers on row streams: speed, pipelines, turnover and memory."""

import random
from functools import partial
from itertools import pairwise

import numpy as np
from river import datasets, evaluate, feature_selection, linear_model, metrics, multioutput, optim, preprocessing, stats

from benchmarks.cases import Case, dict_rows, table
from benchmarks.common import best_times, data_path, heading, row
from streamsel import IGMRMR, MFWIG, OMSFS, FisherNRS
from streamsel.connectors import iter_arff_rows

KINDS = [OMSFS, FisherNRS, MFWIG, IGMRMR]


def replay(name):
    """Shuffled, since several of the files are sorted."""
    return list(iter_arff_rows(data_path(name), shuffle=True))


def dense_rows(count=3000, width=1000, labels=20):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, width))
    Y = X[:, :40] @ rng.normal(size=(40, labels)) > 3
    names = [f"f{column}" for column in range(width)]
    return [(dict(zip(names, x.tolist(), strict=True)), dict(enumerate(y.tolist()))) for x, y in zip(X, Y, strict=True)]


def transform_then_learn(make, rows):
    model = make()
    for x, y in rows:
        model.transform_one(x)
        model.learn_one(x, y)


def speed():
    heading("Rows a second at k=50", "rows", "values a row", "labels", "OMSFS", "SelectKBest", "ratio")
    for name in ("dense", "enron", "slashdot", "bibtex"):
        rows = dense_rows() if name == "dense" else replay(name)
        commonest = max(rows[0][1], key=lambda label: sum(y[label] for _, y in rows))
        one_label = [(x, float(y[commonest])) for x, y in rows]
        ours, theirs = best_times(
            partial(transform_then_learn, partial(OMSFS, 50), rows),
            partial(transform_then_learn, partial(feature_selection.SelectKBest, stats.PearsonCorr(), 50), one_label),
            repeats=3,
        )
        rates = (f"{len(rows) / seconds:,.0f}" for seconds in (ours, theirs))
        row(name, sum(len(x) for x, _ in rows) // len(rows), len(rows[0][1]), *rates, f"{theirs / ours:.1f}")


def vocabulary():
    def seconds(width, spell):
        rows = dict_rows(Case("", *table(2000, width, density=5000 / width)), 2000)
        rows = [({spell(name): value for name, value in x.items()}, y) for x, y in rows]
        return best_times(partial(transform_then_learn, partial(OMSFS, 50), rows), repeats=2)[0]

    heading("Seconds for 2,000 rows of 5,000 values", "names", "of 10,000", "of 1,000,000", "ratio")
    for spell in (int, str):
        few, many = seconds(10_000, spell), seconds(1_000_000, spell)
        row(spell.__name__, few, many, f"{many / few:.1f}")


def pipelines():
    heading("Micro F1 under progressive validation", "rows", "k", "no selection", *(kind.__name__ for kind in KINDS))
    for name, rows, k in (("yeast", list(datasets.Yeast()), 30), ("enron", replay("enron"), 100)):
        scores = []
        for kind in (None, *KINDS):
            model = multioutput.PerOutputClassifier(linear_model.LogisticRegression(optim.SGD(0.1)))
            metric = metrics.multioutput.MicroAverage(metrics.F1())
            scores.append(evaluate.progressive_val_score(rows, kind(k) | model if kind else model, metric).get())
        row(name, k, *scores)


def linear_models():
    heading("Accuracy of a linear model under progressive validation", "rows", "no selection", "OMSFS()", "features")
    for rows, kind in (
        (datasets.ImageSegments(), linear_model.SoftmaxRegression),
        (datasets.Shuttle(), linear_model.LogisticRegression),
        (datasets.Phishing(), linear_model.LogisticRegression),
    ):
        selector = OMSFS()
        models = preprocessing.StandardScaler() | kind(), selector | preprocessing.StandardScaler() | kind()
        scores = [evaluate.progressive_val_score(rows, model, metrics.Accuracy()).get() for model in models]
        row(type(rows).__name__, *scores, f"{len(selector.selected)} of {rows.n_features}")


def turnover():
    heading(
        "Share of the members replaced at a selection (and with no head start)", "rows", *(k.__name__ for k in KINDS)
    )
    for name, k in (("yeast", 30), ("slashdot", 50)):
        rows, cells = replay(name), []
        for kind in KINDS:
            model, steady, fresh = kind(k), [], []
            for count, (x, y) in enumerate(rows, 1):
                model.learn_one(x, y)
                if count % 500 == 0 and count >= 1000:
                    alone = kind(k, first=1000, every=1000)
                    for earlier in rows[count - 1000 : count]:
                        alone.learn_one(*earlier)
                    steady.append(set(model.selected))
                    fresh.append(set(alone.selected))
            shares = [np.mean([len(old - new) / len(old) for old, new in pairwise(sets)]) for sets in (steady, fresh)]
            cells.append("{:.0%} ({:.0%})".format(*shares))
        row(name, *cells)


def memory():
    heading("Size of OMSFS with two new words, and a new category, in every row", "rows", "kB")
    rng, model = random.Random(0), OMSFS(20)
    for count in range(1, 1_000_001):
        topic = rng.randrange(5)
        x = {f"word {count}": 1, f"name {count}": 2, f"topic {topic}": 1, "user": f"user {count}"}
        model.learn_one(x, {topic: True})
        if count in (10_000, 100_000, 1_000_000):
            row(f"{count:,}", model._raw_memory_usage // 1000)


def main():
    speed()
    vocabulary()
    pipelines()
    linear_models()
    turnover()
    memory()
