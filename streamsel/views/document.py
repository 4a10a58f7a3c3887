"""The JSON that the page and the report draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamsel.core.counting import PackedLabels
from streamsel.core.graph import label_graph
from streamsel.core.selector import StreamSelector
from streamsel.data.streams import Array
from streamsel.data.targets import Targets
from streamsel.views.trace import Trace

MOST_LABELS, MOST_EDGES, MOST_FEATURES = 30, 60, 50


class LabelView:
    """The heaviest labels and the strongest links among them, which stay the same for a whole stream."""

    def __init__(self, labels: Targets, target: PackedLabels) -> None:
        self._shown = np.argsort(-target.weights, kind="stable")[:MOST_LABELS]
        self._entropies = np.maximum(target.entropies[self._shown], 1e-12)
        graph = np.triu(label_graph(labels.only(self._shown)))
        strongest = np.unravel_index(np.argsort(-graph, axis=None, kind="stable")[:MOST_EDGES], graph.shape)
        self._fixed = {
            "label_count": len(labels.names),
            "labels": [{"name": labels.names[j], "weight": float(target.weights[j])} for j in self._shown],
            "edges": [(int(i), int(j), float(graph[i, j])) for i, j in zip(*strongest, strict=True) if graph[i, j] > 0],
        }

    def of(self, information: Sequence[Array], trace: Trace) -> dict[str, Any]:
        """Return the view of a selection, given each pick's mutual information with every label."""
        rows = np.reshape([row[self._shown] for row in information[:MOST_FEATURES]], (-1, len(self._shown)))
        heat = (rows / self._entropies).round(3).tolist()
        return self._fixed | {"heat": heat, "history": list(trace.history), "substitutions": trace.substitutions}


class Story:
    """A selector with its trace."""

    def __init__(self, selector: StreamSelector, trace: Trace | None = None) -> None:
        self.selector, self.trace = selector, trace or Trace()
        self._labels = LabelView(selector.labels, selector.target)

    def document(self, job: str, closed: bool) -> dict[str, Any]:
        selector = self.selector
        facts = ("seen", "rows", "rows_left_out", "explained", "shortfall", "counts")
        return {
            **{"job": job, "closed": closed, "k": selector.settings.k, "rule": selector.settings.rule},
            **{fact: getattr(selector, fact) for fact in facts},
            "selected": [pick._asdict() for pick in selector.members],
            "view": self._labels.of(list(selector.information.values()), self.trace),
        }
