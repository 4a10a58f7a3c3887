"""Average precision of a selection on the public sets."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.common import by_chi2, by_fastcan, load
from streamsel.evaluation import holdout, split_rows

CACHE = Path(__file__).parents[1] / ".cache" / f"fastcan-{version('fastcan')}"
SEED, FOLDS, LARGE = 1, 5, 7000


class Trial:
    """Five folds of a set. A large set uses the first alone, because fastcan takes minutes on each."""

    def __init__(self, name):
        self.name, self.data = name, load(name)
        self.X, self.Y = self.data.X, self.data.Y.astype(np.uint8)
        self.splits = split_rows(len(self.Y), FOLDS, SEED)[: 1 if len(self.Y) > LARGE else FOLDS]

    def score(self, select):
        """Return the mean average precision and size of `select(X, Y, fold)`."""
        results = [
            holdout(
                self.X,
                self.Y,
                *split,
                lambda X, Y, fold=fold: select(X, Y, fold),
                categorical=self.data.categorical,
            )
            for fold, split in enumerate(self.splits)
        ]
        return np.mean([(metrics.average_precision, size) for metrics, size in results], axis=0).tolist()

    def chi2(self, k):
        return self.score(lambda X, Y, fold: by_chi2(X, Y, k))[0]

    def fastcan(self, k):
        def select(X, Y, fold):
            path = CACHE / f"{self.name}-{k}-{SEED}-{fold}-of-{FOLDS}.npy"
            if not path.exists():
                CACHE.mkdir(parents=True, exist_ok=True)
                np.save(path, by_fastcan(X, Y, k))
            return np.load(path)

        return self.score(select)[0]
