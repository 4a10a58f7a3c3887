"""The six usual measures of a multi-label prediction."""

from typing import Any, NamedTuple

import numpy as np

from streamsel.data.streams import Array
from streamsel.evaluation.inputs import as_labels


class Metrics(NamedTuple):
    """Higher is better for average precision and micro F1, lower for the rest. NaN is undefined."""

    average_precision: float
    coverage: float
    hamming_loss: float
    ranking_loss: float
    one_error: float
    micro_f1: float


def measure(Y: Any, probabilities: Any) -> Metrics:
    """Compare 0/1 labels with their predicted probabilities; a label is predicted above 0.5.

    The four ranking metrics leave out rows with no label or with all, where no order is better than another.
    Tied labels all take the worst of their ranks. Coverage is divided by the number of labels.
    """
    scores = np.asarray(probabilities, dtype=np.float64)
    truth = as_labels(Y, len(scores)).astype(bool)
    if scores.shape != truth.shape or np.isnan(scores).any():
        raise ValueError("there must be one probability for each label of each row")
    predicted = scores > 0.5

    mixed = truth.any(axis=1) & ~truth.all(axis=1)
    relevant, rank, hits = _ranked(truth[mixed], scores[mixed])
    labels, count = truth.shape[1], relevant.sum(axis=1)
    return Metrics(
        average_precision=_mean((hits / rank).sum(axis=1, where=relevant) / count),
        coverage=_mean((rank.max(axis=1, where=relevant, initial=1) - 1) / labels),
        hamming_loss=_mean(predicted != truth),
        ranking_loss=_mean((rank - hits).sum(axis=1, where=relevant) / (count * (labels - count))),
        one_error=_mean(hits[:, 0] < rank[:, 0]),
        micro_f1=_ratio(2 * (predicted & truth).sum(), predicted.sum() + truth.sum()),
    )


def _ranked(truth: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Sort each row, best first: is a label true, and how many labels and true labels score as high?"""
    order = np.argsort(-scores, axis=1)
    relevant, ordered = np.take_along_axis(truth, order, axis=1), np.take_along_axis(scores, order, axis=1)
    labels = truth.shape[1]
    ends_of_ties = np.full(truth.shape, labels)
    ends_of_ties[:, :-1] = np.where(ordered[:, :-1] > ordered[:, 1:], np.arange(1, labels), labels)
    rank = np.minimum.accumulate(ends_of_ties[:, ::-1], axis=1)[:, ::-1]
    return relevant, rank, np.take_along_axis(relevant.cumsum(axis=1), rank - 1, axis=1)


def _mean(values: Array) -> float:
    return _ratio(values.sum(), values.size)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
