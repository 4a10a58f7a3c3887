import numpy as np
import pytest
from sklearn import metrics

from streamsel.evaluation import measure


def test_worked_example():
    found = measure([[1, 0, 1, 0]], [[0.6, 0.9, 0.3, 0.1]])
    assert found == pytest.approx(((1 / 2 + 2 / 3) / 2, 2 / 4, 2 / 4, 2 / 4, 1, 2 / 4))


@pytest.mark.parametrize("levels", [1, 3, 1000])
@pytest.mark.parametrize("labels", [2, 3, 20])
def test_equals_scikit_learn_with_ties_and_rows_of_no_or_all_labels(levels, labels):
    rng = np.random.default_rng(levels)
    Y, scores = rng.integers(0, 2, (80, labels)), rng.integers(0, levels, (80, labels)) / levels
    Y[0], Y[1] = 0, 1
    mixed = Y.min(axis=1) < Y.max(axis=1)
    ranked = Y[mixed], scores[mixed]
    assert measure(Y, scores)._asdict() == pytest.approx(
        {
            "average_precision": metrics.label_ranking_average_precision_score(*ranked),
            "coverage": (metrics.coverage_error(*ranked) - 1) / labels,
            "hamming_loss": metrics.hamming_loss(Y, scores > 0.5),
            "ranking_loss": metrics.label_ranking_loss(*ranked),
            "one_error": np.mean([not y[s == s.max()].all() for y, s in zip(*ranked, strict=True)]),
            "micro_f1": metrics.f1_score(Y, scores > 0.5, average="micro"),
        }
    )


def test_with_no_true_label_only_hamming_loss_is_defined():
    found = measure([[0, 0]], [[0.1, 0.2]])._asdict()
    assert found.pop("hamming_loss") == 0
    assert np.isnan(list(found.values())).all()


@pytest.mark.parametrize("scores", [[[0.5]], [[0.5, np.nan]]])
def test_missing_probabilities_are_refused(scores):
    with pytest.raises(ValueError, match="one probability"):
        measure([[0, 1]], scores)
