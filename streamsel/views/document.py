"""The JSON that the page and the report draw."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from streamsel.core.decisions import Decision
from streamsel.core.selector import StreamSelector
from streamsel.data.streams import Array
from streamsel.data.table import Table
from streamsel.data.vectors import Values
from streamsel.views.labels import LabelView
from streamsel.views.response import Levels, Responses, no_levels
from streamsel.views.trace import Trace

# The picks that get a response from a table at hand, and from columns that pass, whose responses must be stored.
MOST_PICKS, MOST_STORED = 200, 64
# Columns that wait to be measured take at most about this much.
UNMEASURED_BYTES = 16_000_000


class Story:
    """A selector with its trace. Responses come from the whole named `table`, or else from what `note` is shown."""

    def __init__(
        self,
        selector: StreamSelector,
        trace: Trace | None = None,
        table: Table | None = None,
        levels: Levels = no_levels,
    ) -> None:
        self.selector, self.trace, self._table = selector, trace or Trace(), table
        self._labels, self._responses = LabelView(selector.labels, selector.target), Responses(selector.labels, levels)
        self._places = {} if table is None else {name: at for at, name in enumerate(table.keys)}
        self._unmeasured: dict[Hashable, Values] = {}

    def note(
        self, batch: Table, decisions: Iterable[Decision], levels: Mapping[int, Sequence[Hashable]] | None = None
    ) -> None:
        """Copy those columns of a batch that the selector holds, before their values are gone.

        Most leave again before the next document, so they are measured only then. `levels` are by place in the batch.
        """
        held, waiting = set[Hashable](), self._unmeasured
        for decision in decisions:
            held.difference_update(decision.removed)
            held.update((decision.feature,) * decision.kept, decision.returned)
        held.update(self.selector.reserve)
        arrived = _places_of(held.union(self.trace.responses, waiting), batch.keys)
        for renewed in arrived:
            self.trace.responses.pop(renewed, None)
            waiting.pop(renewed, None)
        if not (places := {name: at for name, at in arrived.items() if name in held}):
            return
        samples = self._responses.samples(batch, list(places.values()), self.selector.labels.kept)
        for (name, at), sample in zip(places.items(), samples, strict=True):
            waiting[name] = sample._replace(levels=levels[at]) if levels and at in levels else sample
        if sum(sample.values.nbytes for sample in waiting.values()) > UNMEASURED_BYTES:
            self._keep([*self.selector.selected[:MOST_STORED], *self.selector.reserve])

    def document(self, job: str, closed: bool) -> dict[str, Any]:
        selector = self.selector
        facts = ("seen", "rows", "rows_left_out", "explained", "shortfall", "counts", "notices", "leaks", "pinned")
        return {
            **{"job": job, "closed": closed, "k": selector.settings.k, "rule": selector.settings.rule},
            **{fact: getattr(selector, fact) for fact in facts},
            "rows_weightless": selector.labels.weightless,
            "selected": [pick._asdict() for pick in selector.members],
            "reserve": [{"name": name, "reason": selector.why(name).reason} for name in selector.reserve],
            "view": self._view(closed),
        }

    def _view(self, closed: bool) -> dict[str, Any]:
        selector, trace, information = self.selector, self.trace, list(self.selector.information.values())
        picks = selector.selected[: MOST_STORED if self._table is None else MOST_PICKS]
        if self._table is not None and (new := [name for name in picks if name not in trace.responses]):
            responses = self._responses.of(self._table, [self._places[name] for name in new], selector.labels.kept)
            trace.responses.update(zip(new, responses, strict=True))
        self._keep(picks if closed else [*picks, *selector.reserve])
        view = self._labels.of(information) | trace.view()
        view |= {"responses": [trace.responses.get(name) for name in picks], "response_rows": self._responses.rows}
        # Under the joint rule the scores are the steps of the curve.
        return view if selector.settings.rule == "joint" else view | {"curve": self._pairwise_curve(information)}

    def _keep(self, names: Sequence[Hashable]) -> None:
        """Have the responses of these features, as far as they can be had, and of no others."""
        known, waiting, kept = self.trace.responses, self._unmeasured, self.selector.labels.kept
        known |= {name: self._responses.measure(waiting[name], kept) for name in names if name in waiting}
        self.trace.responses, self._unmeasured = {name: known[name] for name in names if name in known}, {}

    def _pairwise_curve(self, information: Sequence[Array]) -> list[float]:
        """Each label counts its best single pick so far, as in the rule's `explained`."""
        target, count = self.selector.target, len(self.selector.labels.names)
        best = np.maximum.accumulate(np.reshape(information[:MOST_PICKS], (-1, count))) * target.known[:count]
        return list((best @ target.weights / max(target.weights @ target.entropies, 1e-300)).round(5).tolist())


def _places_of(names: set[Hashable], keys: Sequence[Hashable]) -> dict[Hashable, int]:
    """Return the last place of each name that is among the keys, which may be very many."""
    if isinstance(keys, range):
        return {name: keys.index(name) for name in names if type(name) is int and name in keys}
    return {keys[at]: at for at in compress(range(len(keys)), map(names.__contains__, keys))}
