"""What the four river transformers share: the window, the schedule and the selection."""

import logging
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from river import base

from streamsel._html import summary
from streamsel.core.settings import checked_k, checked_whole
from streamsel.data.streams import Column, Retraction
from streamsel.data.targets import LEFT_OUT, Targets
from streamsel.methods import rank, settings_of
from streamsel.methods.problem import Problem, Ranking
from streamsel.transformers.columns import gather, open_stream
from streamsel.transformers.frames import take_columns
from streamsel.transformers.steady import keep_runners_up, keep_twins
from streamsel.transformers.union import TransformerUnion
from streamsel.transformers.window import Window

GROWTH = 4

logger = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class WindowSelector(base.Transformer):
    """Selects from the last `window` rows of a row stream: after `first` rows, ever less often, then `every`."""

    _method: ClassVar[str]

    k: int | None = None
    window: int = 1000
    every: int | None = None
    first: int = 50

    def __post_init__(self) -> None:
        self.k = checked_k(self.k)
        self.window = checked_whole("window", self.window, 2)
        self.every = None if self.every is None else checked_whole("every", self.every, 1)
        self.first = checked_whole("first", self.first, 1)
        self._rows = Window(self.window)
        self._due = min(self.first, self._period)
        self._scores: dict[Hashable, float] = {}
        self._settled = False
        self._frozen = False
        self._told: list[str] = []

    def _rank(self, problem: Problem, k: int | None) -> Ranking:
        return (
            rank(self._method, problem, k, **settings_of(self._method, self)) if problem.names else Ranking([], [], [])
        )

    def _selection(self) -> dict[Hashable, float]:
        return self._scores

    @property
    def _supervised(self) -> bool:
        return True

    @property
    def _period(self) -> int:
        return self.every or self.window // 2

    @property
    def selected(self) -> list[Hashable]:
        """The chosen names, most useful first. While there are none, every feature passes through."""
        return list(self._selection())

    @property
    def scores(self) -> dict[Hashable, float]:
        """The method's score for each chosen name."""
        return dict(self._selection())

    @property
    def frozen(self) -> bool:
        return self._frozen

    def _repr_html_(self) -> str:
        scores = self._selection()
        return summary(f"{type(self).__name__}: {len(scores):,} features kept", ("feature", "score"), scores.items())

    def __add__(self, other: object) -> TransformerUnion:
        return TransformerUnion(self, other)

    def __radd__(self, other: object) -> TransformerUnion:
        return TransformerUnion(other, self)

    def freeze(self) -> Self:
        """Keep the present selection: `learn_one` and `learn_many` ignore their rows from now on."""
        self._frozen = True
        return self

    def unfreeze(self) -> Self:
        """Go on learning from where `freeze` stopped."""
        self._frozen = False
        return self

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        """Learn a row. `y` is labels or targets, tags, a class or a number. A bad row raises and changes nothing."""
        if not self._frozen:
            self._rows.append(x, y)
            if self._rows.features.seen >= self._due:
                self._select_again()

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        """Return the chosen features that the row has."""
        if not (scores := self._selection()):
            return dict(x)
        if len(x) < len(scores):
            return {name: value for name, value in x.items() if name in scores}
        return {name: x[name] for name in scores if name in x}

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn the rows of a frame, array or sparse matrix, exactly as a `learn_one` loop would."""
        if not self._frozen:
            for _ in self._rows.extend(X, y, iter(lambda: self._due, None)):
                self._select_again()

    def transform_many(self, X: Any) -> Any:
        """Return the chosen columns that `X` has, in the caller's kind of frame or matrix."""
        return take_columns(X, self.selected)

    def fit(self, X: Any, y: Any) -> Self:
        """Select afresh on a whole batch, however small the window.

        The selection stands until a full window of rows has been learnt, or for good after `freeze`.
        """
        problem = Problem(X, y)
        problem.labels.check_variety()
        self._select_afresh(problem)
        return self

    def learn_features(self, stream: Iterable[Any]) -> Self:
        """Select afresh from a column stream: the labels, then `(name, values)` pairs and `Retraction`s.

        The selection stands until a full window of rows has been learnt, or for good after `freeze`.
        """
        self._learn_columns(*open_stream(stream))
        return self

    def _learn_columns(self, labels: Targets, items: Iterator[Column | Retraction]) -> None:
        self._select_afresh(gather(labels, items))

    def _select_afresh(self, problem: Problem) -> None:
        self._adopt(problem, self._rank(problem, self.k))
        self._restart()
        self._tell_if_empty()

    def _restart(self) -> None:
        """Empty the window, and let no early selection on a few rows replace one that was made on many."""
        self._rows, self._due, self._settled = Window(self.window), self.window, True

    def _select_again(self) -> None:
        seen, period = self._rows.features.seen, self._period
        self._due = min(GROWTH * seen, (seen // period + 1) * period)
        try:
            problem = self._rows.problem(first=self._scores)
        except ValueError as error:
            # No row is at fault for labels that never vary, or are too many, and the stream may well move on.
            if seen >= self.window:
                self._tell(f"The selection stands, as the window is of no use: {error}.")
            return
        ranking = self._rank(problem, self.k if seen >= self.window else self._early_k())
        members = sum(name in self._scores for name in problem.names)
        if self._settled and ranking.columns:
            ranking = self._steadied(problem, ranking, members)
        self._adopt(problem, self._eased(problem, ranking, members))
        # Picks made on part of a window have earned no head start.
        self._settled = seen >= self.window
        if self._settled:
            self._tell_if_empty()

    def _early_k(self) -> int | None:
        """Return the k for a window that is not yet full."""
        return self.k

    def _eased(self, problem: Problem, ranking: Ranking, members: int) -> Ranking:
        """Return the selection to move to, on the way to `ranking`."""
        return ranking

    def _steadied(self, problem: Problem, ranking: Ranking, members: int) -> Ranking:
        return keep_runners_up(
            problem, keep_twins(problem, ranking, members), members, lambda k: self._rank(problem, k)
        )

    def _adopt(self, problem: Problem, ranking: Ranking) -> None:
        self._scores = {
            problem.names[at]: float(score) for at, score in zip(ranking.columns, ranking.scores, strict=True)
        }
        self._tell_left_out(problem.rows_left_out)
        for notice in ranking.notices:
            self._tell(notice)

    def _tell_left_out(self, rows: int) -> None:
        if rows:
            self._tell(LEFT_OUT.format(rows))

    def _tell_if_empty(self) -> None:
        if not self._scores:
            self._tell("No feature stands out from chance, so all of them pass through.")

    def _tell(self, notice: str) -> None:
        """Log a notice once, though its figures change from one window to the next."""
        if (kind := re.sub(r"[\d,.]+", "", notice)) not in self._told:
            self._told.append(kind)
            logger.warning("%s: %s", type(self).__name__, notice)
