"""The streaming core as a river transformer."""

from collections.abc import Iterator

from streamsel.core.labels import LabelMatrix
from streamsel.core.selector import StreamSelector
from streamsel.core.settings import ALPHA, checked_settings
from streamsel.methods.omsfs import omsfs
from streamsel.methods.problem import Problem, Ranking
from streamsel.streams import Column, Retraction
from streamsel.transformers.base import FIRST, WINDOW, WindowSelector
from streamsel.transformers.steady import keep_spare_places, keep_twins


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

    def __init__(
        self,
        k: int | None = None,
        window: int = WINDOW,
        every: int | None = None,
        first: int = FIRST,
        *,
        rule: str = "joint",
        alpha: float = ALPHA,
        delta: float | None = None,
    ) -> None:
        super().__init__(k, window, every, first)
        _, self.rule, self.alpha, self.delta = checked_settings(k, rule, alpha, delta)

    def _rank(self, problem: Problem, k: int | None) -> Ranking:
        return omsfs(problem, k, rule=self.rule, alpha=self.alpha, delta=self.delta)

    def _steadied(self, problem: Problem, ranking: Ranking, members: int) -> Ranking:
        """The members arrive first, so a newcomer has had to win its place; but it wins by any margin."""
        ranking = keep_twins(problem, ranking, members)
        return keep_spare_places(problem, ranking, members, self.alpha) if self.rule == "joint" else ranking

    def _learn_columns(self, labels: LabelMatrix, items: Iterator[Column | Retraction]) -> None:
        selector = StreamSelector(labels, self.k, self.rule, alpha=self.alpha, delta=self.delta)
        self._restart()
        self._scores = {}
        self._tell_left_out(selector.rows_left_out)
        for item in items:
            decision = selector.add(*item) if isinstance(item, Column) else selector.remove(item.name)
            # A stream may never end, or end in an error, so the selection is current after every item.
            if decision.kept or decision.removed:
                self._scores = selector.scores
        self._tell_if_empty()
