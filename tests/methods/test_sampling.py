import numpy as np
import pytest

from streamsel.data.targets import as_targets
from streamsel.methods.sampling import checked_sample, sample_rows


def test_few_rows_are_all_kept():
    rows, notices = sample_rows(as_targets([0, 1, 0]), 3, 0)
    assert (rows.tolist(), notices) == ([0, 1, 2], [])


def test_sample_is_seeded_and_keeps_rare_labels():
    Y = np.random.default_rng(0).random((5000, 4)) < [0.5, 0.001, 0.004, 0]
    rows, [notice] = sample_rows(as_targets(Y), 100, 1)
    assert len(rows) == 100
    assert (np.diff(rows) > 0).all()
    assert (Y[rows].sum(axis=0) >= np.minimum(Y.sum(axis=0), 11)).all()
    assert "100 of the 5,000 rows" in notice
    assert rows.tolist() == sample_rows(as_targets(Y), 100, 1)[0].tolist()
    assert rows.tolist() != sample_rows(as_targets(Y), 100, 2)[0].tolist()


def test_rare_labels_share_the_places():
    Y = np.eye(40, dtype=bool).repeat(20, axis=0)
    assert Y[sample_rows(as_targets(Y), 80, 0)[0]].any(axis=0).all()


def test_an_empty_sample_is_refused():
    with pytest.raises(ValueError, match="max_rows"):
        checked_sample(0, 0)
