"""The ways in which people spell dates."""

import re

import polars as pl

# What a column's first cell looks like, and the formats that polars then tries. It infers only some by itself, and
# would take 01/02/2024 for February without a word.
_DAYS = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d{4}\.\d\d?\.\d\d?": ["%Y.%m.%d"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d\.\d\d\.\d\d": ["%d.%m.%y"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d\d": ["%d-%b-%y"],
    r"\d\d? [A-Za-z]{3,9} \d{4}": ["%d %B %Y"],
    r"[A-Za-z]{3,9} \d\d?, \d{4}": ["%B %d, %Y"],
}
_HOURS = re.compile("%-?[HIklTRXrsc+]")
_CLOCKS = ["%H:%M", "%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%H:%M%#z", "%I:%M %p", "%I:%M:%S %p"]
_LOOK = re.compile(f"(?:{'|'.join(f'({look})' for look in _DAYS)})(?:(T|,? )\\d.*)?")


def readings(cells: pl.Series, format: str | None) -> dict[str, pl.Series]:
    """Return each way to read all these cells as dates, by its format. A given `format` that fits is the only one."""
    if format and (dates := _parsed(cells, _with_clocks(format, " "))) is not None:
        return {format: dates}
    match = _LOOK.fullmatch(cells.drop_nulls()[0])
    if not match:
        return {}
    *looks, gap = match.groups()
    days = next(formats for formats, look in zip(_DAYS.values(), looks, strict=True) if look)
    found = {day: _parsed(cells, _with_clocks(day, gap or " ")) for day in days}
    return {day: dates for day, dates in found.items() if dates is not None}


def _with_clocks(day: str, gap: str) -> list[str]:
    return [day] if _HOURS.search(day) else [day, *(f"{day}{gap}{clock}" for clock in _CLOCKS)]


def _parsed(cells: pl.Series, formats: list[str]) -> pl.Series | None:
    """Spreadsheets leave out the time at midnight, so one column may need several formats."""
    dates = pl.Series(cells.name, [], pl.Datetime("us")).extend_constant(None, len(cells))
    for format in formats:
        try:
            more = cells.str.to_datetime(format, time_unit="us", strict=False).dt.replace_time_zone(None)
        except pl.exceptions.PolarsError:
            raise ValueError(f"{format!r} is not a date format, such as %d/%m/%Y") from None
        dates = dates.zip_with(dates.is_not_null(), more)
        if dates.null_count() == cells.null_count():
            return dates if _HOURS.search(format) else dates.dt.date()
        if format == formats[0] and not cells.str.contains(":", literal=True).any():
            break
    return None
