"""The one error for everything that is wrong with a file, and the wording of users' text in it."""

from collections.abc import Sequence

from streamsel import limits


class TableError(ValueError):
    """Reads `FILE:LINE: cause`, or `FILE: cause` when no one line is at fault."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return printable(f"{place}: {self.cause}")


def check_limit(file: str, line: int | None, what: str, count: int, limit: int) -> None:
    """Refuse a count above its limit, as a fault of the file."""
    try:
        limits.check_limit(what, count, limit)
    except ValueError as error:
        raise TableError(file, line, str(error)) from None


def printable(text: str) -> str:
    """Escape whatever would break the line or steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def show(text: str) -> str:
    """Quote a piece of the user's text, cut to a readable length."""
    return repr(text) if len(text) <= 60 else f"{text[:60]!r}..."


def show_some(texts: Sequence[str], most: int = 4) -> str:
    """Quote the first few texts and count the rest."""
    shown = ", ".join(map(show, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
