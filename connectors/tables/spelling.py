"""What the text in a CSV column spells: numbers, truth values, dates, or just text."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from streamsel.connectors.tables import dates
from streamsel.connectors.tables.delimited import Delimited
from streamsel.connectors.tables.errors import TableError, show, show_some

SAMPLE_ROWS = 20
# Among numbers or dates all of these mean missing. Among words each may be a word: NA is also Namibia.
DOUBTFUL = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"]
MISSING = [*DOUBTFUL, "na", "NaT", "None", "none", "?", "-", "\N{EN DASH}", "\N{EM DASH}", ".", "#DIV/0!", "#VALUE!"]
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_THOUSANDS = {".": f"[,{_GAPS}]", ",": f"[.{_GAPS}]"}
_WHOLE = {mark: rf"(\d+|[1-9]\d?\d?({gap}\d\d\d?)*{gap}\d\d\d)" for mark, gap in _THOUSANDS.items()}
_NUMBER = {
    mark: rf"^(?i)[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    for mark, whole in _WHOLE.items()
}
_CODE = r"^0\d+$"


class Spelling(NamedTuple):
    """What the user says about the file. None leaves it to the cells."""

    decimal: str | None = None
    date_format: str | None = None
    missing: list[str] | None = None


def read_columns(text: Delimited, features: list[str], labels: list[str], spelling: Spelling) -> pl.DataFrame:
    """Return these columns, each in the type that all its cells have."""
    if spelling.decimal not in (None, *_NUMBER):
        raise ValueError(f"the decimal mark must be '.' or ',', not {spelling.decimal!r}")
    frame = text.read(_plain_floats(text, spelling))[features + labels]
    speller = _Speller(text, spelling, pl.Float64 in frame.dtypes)
    typed = speller.typed(frame.select(pl.col(pl.String)))
    if spelling.missing is None:
        _doubt_missing(text, [column for column in typed if column.dtype == pl.String], labels)
    return frame.with_columns(typed)


def _plain_floats(text: Delimited, spelling: Spelling) -> set[str]:
    """Name the columns that start with decimal points. polars parses those as it reads, in half the time."""
    if spelling.decimal == "," or spelling.missing or (sample := text.sample(SAMPLE_ROWS)) is None:
        return set()
    cells = pl.concat(sample.get_columns(), rechunk=True)
    pointed = cells.str.contains(".", literal=True)
    if text.separator != ",":  # There 1.234 may be a thousand and more.
        pointed &= ~cells.str.contains(_NUMBER[","])
    numeric = cells.cast(pl.Float64, strict=False).is_not_null() | cells.is_null()
    some, every = (flags.fill_null(False).to_numpy().reshape(sample.shape[::-1]) for flags in (pointed, numeric))
    return {name for name, plain in zip(text.names, some.any(axis=1) & every.all(axis=1), strict=True) if plain}


class _Speller:
    """Types text columns. One column that shows the decimal mark, or the order of day and month, settles the rest."""

    def __init__(self, text: Delimited, spelling: Spelling, has_points: bool) -> None:
        self.text, self.spelling = text, spelling
        self.shown = {"."} if has_points else set()

    def typed(self, frame: pl.DataFrame) -> list[pl.Series]:
        whole = {} if self.spelling.missing or self.spelling.date_format else _plain_integers(frame)
        others = [self._cleaned(column) for column in frame if column.name not in whole]
        options = [self._readings(column) for column in others]
        self.shown.update(*(found for found in options if len(found) == 1))
        return [*whole.values(), *map(self._settled, others, options, strict=True)]

    def _cleaned(self, column: pl.Series) -> pl.Series:
        return _without(column.str.strip_chars(), ["", *(self.spelling.missing or ())])

    def _readings(self, column: pl.Series) -> dict[str, pl.Series]:
        """Return each way to read the whole column, by its decimal mark or date format."""
        cells = _without(column, MISSING)
        if cells.null_count() == len(cells):
            return {"": column if column.null_count() < len(column) else cells.cast(pl.Float64)}
        if cells.drop_nulls()[0].lower() in ("true", "false"):
            words = cells.str.to_lowercase()
            return {"": words == "true"} if words.is_in(["true", "false"]).all() else {}
        return dates.readings(cells, self.spelling.date_format) or self._numbers(cells)

    def _numbers(self, cells: pl.Series) -> dict[str, pl.Series]:
        cells, found = cells.str.replace("\N{MINUS SIGN}", "-", literal=True), {}
        for mark in self.spelling.decimal or _NUMBER:
            if cells.str.contains(_NUMBER[mark]).all() and not cells.str.contains(_CODE).any():
                plain = cells.str.replace_all(_THOUSANDS[mark], "").str.replace(",", ".", literal=True)
                casts = (plain.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Int128, pl.Float64))
                if (numbers := next((c for c in casts if c.null_count() == cells.null_count()), None)) is not None:
                    found[mark] = numbers
        # With commas between the cells, a point is a decimal point, as every program writes it.
        if len(found) > 1 and self.text.separator == "," and found["."].dtype == pl.Float64:
            del found[","]
        return found

    def _settled(self, column: pl.Series, options: dict[str, pl.Series]) -> pl.Series:
        if len(options) < 2:
            return next(iter(options.values()), column)
        (one, first), (other, second) = options.items()
        differ = (first != second).arg_true()
        if differ.is_empty():
            return first
        if len(shown := self.shown & options.keys()) == 1:
            return options[shown.pop()]
        at, option = differ[0], "--decimal" if one in _NUMBER else "--date-format"
        cause = f"{show(column[at])} in {show(column.name)} may be {first[at]} or {second[at]}"
        line = self.text.line_of(column.name, column[at])
        raise TableError(self.text.file, line, f"{cause}; say which with {option} '{one}' or {option} '{other}'")


def _plain_integers(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """Cast all columns of bare whole numbers at once: a wide file has thousands. A leading zero marks a code."""
    if frame.is_empty():
        return {}
    cells = pl.concat(frame.get_columns())
    numbers = cells.cast(pl.Int64, strict=False)
    odd = (numbers.is_null() | (cells.str.starts_with("0") & (cells.str.len_bytes() > 1))) & cells.is_not_null()
    plain = ~odd.to_numpy().reshape(frame.shape[::-1]).any(axis=1)
    pairs = enumerate(frame.columns)
    return {name: numbers.slice(at * frame.height, frame.height).alias(name) for at, name in pairs if plain[at]}


def _without(cells: pl.Series, words: Iterable[str]) -> pl.Series:
    found = cells.is_in(list(words)).fill_null(False)
    return cells.set(found, None) if found.any() else cells


def _doubt_missing(text: Delimited, columns: list[pl.Series], labels: list[str]) -> None:
    """A missing label costs its row, so that doubt stops the run. In a feature, missing is one more category."""
    doubts = {column.name: found[0] for column in columns if len(found := column.filter(column.is_in(DOUBTFUL)))}
    for name, word in doubts.items():
        if name in labels:
            cause = f"{show(word)} in the label {show(name)} may be a class or a missing value"
            advice = f"say which with --missing '' (a class) or --missing {show(word)}"
            raise TableError(text.file, text.line_of(name, word), f"{cause}; {advice}")
    if doubts:
        words = show_some(sorted(set(doubts.values())))
        text.notices.append(f"{words} is kept as text in {show_some(list(doubts))}; --missing makes it a missing value")
