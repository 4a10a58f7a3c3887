"""The streaming core as a river transformer."""

import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from streamsel.core.selector import StreamSelector
from streamsel.core.settings import ALPHA, checked_settings
from streamsel.data.streams import Column, Retraction
from streamsel.data.targets import Targets
from streamsel.methods.problem import Problem, Ranking
from streamsel.transformers.base import WindowSelector
from streamsel.transformers.steady import keep_spare_places, keep_twins, retire_slowly

MOST_EARLY = 100


class _Live:
    """A selector amid a column stream. Scoring costs far more than judging a column, so it waits until asked for."""

    def __init__(self, selector: StreamSelector) -> None:
        self._selector, self._lock = selector, threading.Lock()

    def take(self, item: Column | Retraction) -> None:
        with self._lock:
            if isinstance(item, Column):
                self._selector.add(*item)
            else:
                self._selector.remove(item.name)

    def scores(self) -> dict[Hashable, float]:
        with self._lock:
            return self._selector.scores


@dataclass(eq=False, repr=False, kw_only=True)
class OMSFS(WindowSelector):
    """Online multi-label streaming feature selection: keeps what is relevant, significant and not redundant.

    Parameters
    ----------
    k
        The most features to keep. Without it, the rule decides how many earn a place.
    window
        How many of the latest rows a selection is made on.
    every
        The rows between selections. Half the window by default.
    first
        The rows before the first selection. That count then grows fourfold until it reaches `every`.
    rule, alpha, delta
        As in `StreamSelector`.

    Examples
    --------
    >>> import random
    >>> rng, selector = random.Random(0), OMSFS(k=2)
    >>> for _ in range(500):
    ...     x = {name: rng.random() for name in ("heat", "wind", "noise")}
    ...     selector.learn_one(x, {"hot": x["heat"] > 0.5, "storm": x["wind"] > 0.8})
    >>> sorted(selector.transform_one(x))
    ['heat', 'wind']
    """

    _method = "omsfs"

    rule: str = "joint"
    alpha: float = ALPHA
    delta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _, self.rule, self.alpha, self.delta = checked_settings(self.k, self.rule, self.alpha, self.delta)
        self._live: _Live | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scores": self._selection(), "_live": None}

    def _selection(self) -> dict[Hashable, float]:
        return self._scores if (live := self._live) is None else live.scores()

    def _early_k(self) -> int | None:
        """Few rows prove few features significant, and a model would learn the others late. So keep the relevant."""
        return self.k or (MOST_EARLY if self.rule == "joint" else None)

    def _eased(self, problem: Problem, ranking: Ranking, members: int) -> Ranking:
        return ranking if self.k or self.rule != "joint" else retire_slowly(problem, ranking, members, self.alpha)

    def _steadied(self, problem: Problem, ranking: Ranking, members: int) -> Ranking:
        """The members arrive first, so a newcomer has had to win its place; but it wins by any margin."""
        ranking = keep_twins(problem, ranking, members)
        return keep_spare_places(problem, ranking, members, self.alpha) if self.rule == "joint" else ranking

    def _learn_columns(self, labels: Targets, items: Iterator[Column | Retraction]) -> None:
        selector = StreamSelector(labels, self.k, self.rule, alpha=self.alpha, delta=self.delta)
        self._restart()
        self._tell_left_out(selector.rows_left_out)
        # A stream may never end, or end in an error, so the selection is current after every item.
        self._live = live = _Live(selector)
        try:
            for item in items:
                live.take(item)
        finally:
            self._scores, self._live = live.scores(), None
        self._tell_if_empty()
