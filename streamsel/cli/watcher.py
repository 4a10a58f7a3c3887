"""The loop of `streamsel watch`: learn events, select when it can matter, and publish."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import msgspec

from streamsel.cli.ranked import joint_curve, ranked_record
from streamsel.cli.text import counted, listed, notice, say
from streamsel.connectors.kafka.cluster import BrokerError
from streamsel.connectors.kafka.events import EventReader
from streamsel.connectors.kafka.fields import Fields
from streamsel.connectors.kafka.watched import WatchRecord
from streamsel.connectors.messages.schema import VERSION
from streamsel.data.row_marks import checked_weight
from streamsel.transformers.paced import Paced, WindowResult

# Seconds that news waits: for the topic to stay quiet, and at most. A record with no news is renewed less often.
QUIET, LONGEST, RENEW_EVERY = 1.0, 10.0, 30.0
# While events keep coming, selecting takes at most this share of the time.
SELECTING = 0.2
# Dicts take many times the memory of packed rows.
MOST_UNPACKED = 10_000
NO_VIEW = {"label_count": 0, "labels": [], "edges": [], "heat": [], "history": [], "substitutions": []}


class Watcher:
    def __init__(
        self, job: str, events: EventReader, method: str, selector: Paced, weights: str | None, record: WatchRecord
    ) -> None:
        self._job, self._events, self._method, self._selector = job, events, method, selector
        self._weights, self._record, self._started = weights, record, _now()
        earlier = record.present() or {}
        members = [pick["name"] for pick in earlier["selected"]] if earlier.get("rule") == method else []
        self._learn = selector.start(job, members)
        self._selection: dict[str, Any] = {
            **{"job": job, "k": selector.k, "rule": method, "seen": 0, "counts": {}, "rows": 0, "rows_left_out": 0},
            **{"explained": None, "shortfall": None, "selected": [], "view": NO_VIEW},
        }
        self._latest: deque[tuple[Any, Fields, Fields]] = deque(maxlen=selector.window)
        self._skims = weights is None and selector.window <= MOST_UNPACKED
        self._shown: dict[str, bytes] = {}
        # The count of events, and of all records, at the last update.
        self._selected_at, self._updated_at = 0, -1
        self._costs = 0.0, 0.0
        self._failure: str | None = None
        self._shown_at: float | None = None

    def jobs(self) -> dict[str, bytes]:
        """Return the record for the page."""
        return self._shown

    def pulse(self, _: str) -> dict[str, Any]:
        """Tell the page how fresh its record is."""
        trouble = self._events.log.trouble or self._failure
        return {"trouble": trouble, "updated": self._shown_at}

    def run(self, stop: threading.Event) -> None:
        heard = updated = -math.inf
        with closing(self._events.batches()) as batches:
            for batch in batches:
                if batch:
                    self._take(batch)
                    heard = time.monotonic()
                if stop.is_set():
                    break
                if self._is_due(time.monotonic() - heard, time.monotonic() - updated):
                    self._update(closed=False)
                    updated = time.monotonic()
        if self._shown:  # A window that is half rebuilt must not replace the last run's record.
            self._update(closed=True)

    def _take(self, batch: list[Any]) -> None:
        """Most of a backlog leaves the window before any selection, and so need not be flattened or packed."""
        rows = self._events.rows(batch, self._skims)
        self._latest.extend(rows if self._weights is None else self._weighed(rows))
        if len(self._latest) > MOST_UNPACKED:
            self._pack()

    def _weighed(self, rows: Iterator[tuple[Any, Fields, Fields]]) -> Iterator[tuple[Any, Fields, Fields]]:
        for row in rows:
            try:
                if checked_weight(row[1].get(self._weights or "")):
                    yield row
            except ValueError as error:
                self._events.refuse(row[0], error)

    def _pack(self) -> None:
        while self._latest:
            record, x, y = self._latest.popleft()
            try:
                x = self._events.features(record) if self._skims else x
                self._learn(x, y, 1.0 if self._weights is None else x.pop(self._weights, None))
            except ValueError as error:
                self._events.refuse(record, error)

    def _is_due(self, quiet: float, age: float) -> bool:
        log = self._events.log
        if not self._shown or log.trouble:
            return log.is_caught_up and not self._shown
        if self._read() == self._updated_at:
            return age > (QUIET if self._failure else RENEW_EVERY)
        if log.is_caught_up and min(quiet, age) > QUIET:
            return True
        # A selection on a backlog is out of date at once. The first cost includes loading, hence the lesser of two.
        has_period = log.is_caught_up and self._events.events - self._selected_at >= self._selector.window // 2
        return (has_period or age > LONGEST) and age > min(self._costs) * (1 / SELECTING - 1)

    def _read(self) -> int:
        events = self._events
        return events.events + events.unlabelled + events.empty + events.bad

    def _update(self, closed: bool) -> None:
        began, is_new = time.monotonic(), self._events.events != self._selected_at
        self._pack()
        if is_new and (result := self._selector.select()):
            self._adopt(result)
        self._selected_at, self._updated_at = self._events.events, self._read()
        record = self._document(closed)
        self._shown, self._shown_at = {self._job: msgspec.json.encode(record)}, time.time()
        try:
            self._record.publish(record)
        except BrokerError as error:
            if closed:
                raise
            if not self._failure:
                notice(f"{error}; trying again")
            self._failure = str(error)
            return
        self._failure = None
        if is_new:
            self._costs = self._costs[1], time.monotonic() - began

    def _adopt(self, result: WindowResult) -> None:
        problem, chosen = result
        names, before = [problem.names[column] for column in chosen.columns], self._selection
        self._selection = before | ranked_record(problem, chosen, self._selector.k)
        if self._method == "omsfs":  # Members may have kept their places, so the method's own share need not hold.
            self._selection["explained"] = [0.0, *joint_curve(problem, chosen.columns)][-1]
        if set(names) != {pick["name"] for pick in before["selected"]} or not before["rows"]:
            say(f"After {counted(self._events.events, 'event')}: {listed(names, 20) or 'no feature is selected'}")

    def _document(self, closed: bool) -> dict[str, Any]:
        events = self._events
        notices = [*events.doubts(), *self._selector.notices]
        if not events.events:
            notices.append(f"No labelled event has been read from topic {events.topic}.")
        if events.bad:
            notices.append(f"Skipped {counted(events.bad, 'bad event')}. The latest: {events.latest_bad[-1]}")
        watch = {
            **{"topic": events.topic, "window": self._selector.window, "method": self._method},
            **{count: getattr(events, count) for count in ("events", "unlabelled", "empty", "bad")},
            "latest_bad": [event._asdict() for event in events.latest_bad],
            **{"started": self._started, "updated": _now()},
        }
        rest = {"closed": closed, "pinned": self._selector.pin or [], "notices": notices, "watch": watch}
        return {"v": VERSION} | self._selection | rest


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
