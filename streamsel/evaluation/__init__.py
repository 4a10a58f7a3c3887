"""How good a selection is: cross-validated ML-kNN and the six usual metrics."""

from streamsel.evaluation.metrics import Metrics, measure
from streamsel.evaluation.mlknn import MLkNN
from streamsel.evaluation.validation import Evaluation, Select, cross_validate, holdout, split_rows

__all__ = ["Evaluation", "MLkNN", "Metrics", "Select", "cross_validate", "holdout", "measure", "split_rows"]
