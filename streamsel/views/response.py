"""How the targets change with one feature: their means over groups of its values."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array
from streamsel.data.table import Table
from streamsel.data.targets import Targets
from streamsel.data.vectors import Values
from streamsel.views.amounts import amount_sources, by_target, figure, scale_of

GROUPS, MOST_SERIES, LONGEST_LEVEL = 10, 3, 60
# Beyond these, a sample of the rows stands for all, so that a feature costs the same in any job.
MOST_ROWS, MOST_ENTRIES = 20_000, 200_000

type Response = dict[str, Any]
# Names the categories of a feature whose column has only their codes, if it can.
type Levels = Callable[[Hashable], Sequence[Hashable] | None]


def no_levels(name: Hashable) -> None:
    return None


class Responses:
    """Measures features against one set of labels."""

    def __init__(self, labels: Targets, levels: Levels = no_levels) -> None:
        labels = by_target(labels)
        self._labels, self._amounts, self._levels = labels, amount_sources(labels), levels
        self._scales: dict[int, tuple[float, float] | None] = {}
        rows, sizes = labels.shape[0], np.diff(labels.starts)
        entries = len(labels.indices) + int((rows - labels.known).sum())
        self.rows = max(min(rows, MOST_ROWS, rows * MOST_ENTRIES // max(entries, 1)), 1)
        self._sample = sample = np.sort(np.random.default_rng(0).choice(rows, self.rows, replace=False))
        self._weights = np.ones(self.rows) if labels.row_weights is None else labels.row_weights[sample]
        owners = np.repeat(np.arange(self.rows, dtype=np.int32), sizes[sample])
        within = np.arange(len(owners)) - np.searchsorted(owners, owners)
        self._carried = owners, labels.indices[labels.starts[sample][owners] + within]
        self._carriers = np.bincount(self._carried[1], minlength=len(labels.names))
        self._gaps = None if labels.unknown is None else np.nonzero(labels.unknown[sample])

    def of(self, table: Table, places: Sequence[int], kept: Array | None) -> list[Response]:
        """Measure some columns of a table, of whose rows the labels have those `kept`."""
        return [self.measure(sample, kept) for sample in self.samples(table, places, kept)]

    def samples(self, table: Table, places: Sequence[int], kept: Array | None) -> Iterator[Values]:
        """Yield copies of what `measure` needs of some columns. A dense one has only the sampled rows."""
        rows = self._sampled(kept)
        for at, column in zip(places, _columns(table, places), strict=True):
            levels = (column.levels or self._levels(table.keys[at]) or ()) if table.categorical[at] else None
            if column.rows is None:
                yield Values(self.rows, column.values[rows], None, levels)
            else:
                yield Values(column.length, column.values.copy(), column.rows.copy(), levels)

    def measure(self, sample: Values, kept: Array | None) -> Response:
        values = sample.values if sample.rows is None else sample.dense()[self._sampled(kept)]
        return self._one(values.astype(float, copy=False), sample.levels)

    def _sampled(self, kept: Array | None) -> Array:
        return self._sample if kept is None else kept[self._sample]

    def _one(self, values: Array, levels: Sequence[Hashable] | None) -> Response:
        is_present = values == values
        kind = "values" if levels is None else "levels" if levels else "codes"
        present = values if is_present.all() else values[is_present]
        groups, names = _ranges(present) if levels is None else _levels(present, levels)
        if present is not values:
            places, groups = groups, np.full(len(values), len(names))
            groups[is_present] = places
            names += ["(missing)"]
        sizes = np.bincount(groups)
        if self._labels.row_weights is None:
            carried, weights = self._counts(groups, sizes), sizes.astype(float)
        else:
            carried, weights = self._totals(groups, len(names), *self._carried), np.bincount(groups, self._weights)
        known = weights[:, None] + np.zeros_like(carried)
        if self._gaps:
            known = np.maximum(known - self._totals(groups, len(names), *self._gaps), carried)
        series = [self._series(node, groups, carried, known) for node in self._most_told(carried, known)]
        return {"kind": kind, "groups": names, "rows": sizes.tolist(), "series": series}

    def _counts(self, groups: Array, sizes: Array) -> Array:
        """Like `_totals` without weights. A group with most rows, such as the zeros, has what the others leave."""
        (rows, labels), most = self._carried, sizes.argmax()
        if 4 * sizes[most] < 3 * len(groups):
            return self._totals(groups, len(sizes), rows, labels)
        others = np.flatnonzero((groups != most).take(rows))
        counts = self._totals(groups, len(sizes), rows[others], labels[others]).astype(float)
        counts[most] = self._carriers - counts.sum(axis=0)
        return counts

    def _totals(self, groups: Array, count: int, rows: Array, labels: Array) -> Array:
        width = len(self._labels.names)
        return np.bincount(groups[rows] * width + labels, self._weights[rows], count * width).reshape(count, width)

    def _most_told(self, carried: Array, known: Array) -> list[int]:
        if self._labels.is_exclusive and len(self._labels.shown) == 2:
            return [int(self._labels.positives.argmin())]  # The other class is its mirror.
        told = _entropy(carried.sum(axis=0), known.sum(axis=0)) - _entropy(carried, known).sum(axis=0)
        return list(np.argsort(-np.bincount(self._labels.nodes, told), kind="stable")[:MOST_SERIES].tolist())

    def _series(self, node: int, groups: Array, carried: Array, known: Array) -> dict[str, Any]:
        """A label has its share of rows, and so has the top class of an amount whose scale is lost."""
        labels, source = self._labels, self._amounts.get(node)
        label = int(np.searchsorted(labels.nodes, node, "right")) - 1
        name, sums, unit = labels.names[label], carried[:, label], "share"
        if source is not None and source not in self._scales:
            self._scales[source] = scale_of(labels, source)
        if source is not None and (scale := self._scales[source]):
            weights = self._weights if labels.unknown is None else self._weights * ~labels.unknown[self._sample, label]
            sums = np.bincount(groups, weights * (scale[0] + scale[1] * labels.numbers[source, self._sample]))
            name, unit = labels.shown[node], "mean"
        pairs = zip([*sums.tolist(), sums.sum()], [*known[:, label].tolist(), known[:, label].sum()], strict=True)
        digits = 3 if unit == "share" else 9
        *means, overall = (float(f"{total / size:.{digits}g}") if size > 1e-9 else None for total, size in pairs)
        return {"name": name, "unit": unit, "means": means, "overall": overall}


def _columns(table: Table, places: Sequence[int]) -> Iterator[Values]:
    if not is_sparse(matrix := table.storage):
        return table.take(places).columns()
    # scipy's indexing costs as much as measuring a column.
    spans = (slice(*matrix.indptr[at : at + 2]) for at in places)
    return (Values(table.rows, matrix.data[span], matrix.indices[span]) for span in spans)


def _entropy(carried: Array, known: Array) -> Array:
    from scipy.special import entr  # Slow to import, and a run that draws nothing does without it.

    return np.asarray(entr(carried) + entr(np.maximum(known - carried, 0)) - entr(known))


def _ranges(values: Array) -> tuple[Array, list[str]]:
    """Give each value a group if they are few, or else cut them at quantiles. A very common one stands alone."""
    listed = np.flatnonzero(values != 0)  # Zeros may be nearly all, and need no sorting.
    has_zeros = len(listed) < len(values)
    distinct, counts = np.unique(np.append(values[listed], [0.0] * has_zeros), return_counts=True)
    counts[distinct == 0] = len(values) - len(listed)
    lasts = np.arange(len(distinct))
    if len(distinct) > GROUPS:
        common = np.flatnonzero(counts * GROUPS > 2 * len(values))
        counts[common] = 0
        running, parts = counts.cumsum(), GROUPS - len(common)
        cuts = np.searchsorted(running, running[-1] * np.arange(1, parts) / parts)
        lasts = np.unique([*cuts, *common, *common[common > 0] - 1, len(distinct) - 1])
    lows, highs = distinct[np.append(0, lasts + 1)[:-1]].tolist(), distinct[lasts].tolist()
    digits = next((n for n in range(3, 17) if len({figure(x, n) for x in highs}) == len(highs)), 17)
    ends = (dict.fromkeys((figure(low, digits), figure(high, digits))) for low, high in zip(lows, highs, strict=True))
    groups = np.full(len(values), np.searchsorted(distinct[lasts], 0))
    groups[listed] = np.searchsorted(distinct[lasts], values[listed])
    return groups, [" to ".join(pair) for pair in ends]


def _levels(codes: Array, levels: Sequence[Hashable]) -> tuple[Array, list[str]]:
    """Give the commonest levels a group each, and pool the rest."""
    distinct, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    shown = distinct[order[: GROUPS + (len(order) == GROUPS + 1)]].tolist()
    names = [str(levels[int(code)])[:LONGEST_LEVEL] if 0 <= code < len(levels) else f"{code:.15g}" for code in shown]
    others = [f"({len(order) - len(shown):,} others)"] * (len(order) > len(shown))
    return np.minimum(np.argsort(order), len(shown))[places], names + others
