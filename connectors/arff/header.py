"""The declarations before `@data`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamsel.connectors.arff import limits, words
from streamsel.connectors.arff.errors import ArffError
from streamsel.connectors.tables.errors import check_limit, show
from streamsel.connectors.tables.text import Chunk

_OPENING = re.compile(rf"{words.GAP}*({words.WORD}|[{{}}])?{words.GAP}*({words.WORD})?")
_KINDS = dict.fromkeys(["numeric", "real", "integer"], "numeric") | {
    kind: kind for kind in ["string", "date", "relational"]
}


@dataclass(frozen=True, eq=False)
class Type:
    """What follows an attribute's name. Attributes that are declared alike share one."""

    kind: str
    declaration: str
    levels: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()

    @property
    def usable(self) -> bool:
        """Whether the values can be held as numbers."""
        return self.kind in ("numeric", "nominal")

    @property
    def categorical(self) -> bool:
        """Two values need no such mark: any order of them is as good as the other."""
        return len(self.levels) > 2


@dataclass
class Header:
    """The relation's name, and each attribute's position by name, type and line."""

    file: str
    relation: str = ""
    relation_line: int = 0
    positions: dict[str, int] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def read_header(file: str, chunks: Iterator[Chunk]) -> tuple[Header, Chunk]:
    """Consume chunks up to `@data`. Return the header, and what is left of the last chunk."""
    parser = _Parser(file)
    number = 1
    for chunk in chunks:
        lines = chunk.text.decode().split("\n")
        for number, line in enumerate(lines[:-1], chunk.first_line):
            rest = parser.read(line, number)
            if rest is not None:
                check_limit(file, number, "lines before @data", number - 1, limits.MAX_HEADER_LINES)
                later = lines[number - chunk.first_line + 1 :]
                return parser.header, Chunk(file, number, len(later), "\n".join([rest, *later]).encode())
        check_limit(file, number, "lines before @data", number, limits.MAX_HEADER_LINES)
    cause = "the file ends before @data" if parser.header.relation_line else "the file is empty: no @relation"
    raise ArffError(file, number, cause)


class _Parser:
    def __init__(self, file: str) -> None:
        self.header = Header(file)
        self._known_types: dict[str, Type] = {}
        self._depth = 0  # Of relational attributes, whose inner attributes are not columns.
        self._number = 0

    def read(self, line: str, number: int) -> str | None:
        """Take in one line. At `@data`, return the rest of it."""
        self._number = number
        opening = _OPENING.match(line)
        assert opening  # Every part is optional.
        first, name = opening.groups()
        if first is None:
            return None
        keyword = first.lower()
        if not self.header.relation_line:
            self._relation(keyword, line)
        elif keyword == "@attribute":
            self._attribute(name, line[opening.end() :])
        elif keyword == "@end" and self._depth:
            self._depth -= 1
        elif keyword != "@data" or self._depth:
            expected = "@end" if self._depth else "@data"
            raise self._error(f"expected @attribute or {expected}, found {show(line.strip())}")
        elif not self.header.names:
            raise self._error("no @attribute comes before @data")
        else:
            return line[opening.end(1) :]
        return None

    def _relation(self, keyword: str, line: str) -> None:
        if keyword != "@relation":
            advice = "if it is UTF-16 text, say so with --encoding" if "\0" in line else "is this an ARFF file?"
            raise self._error(f"expected @relation, found {show(line.strip())}; {advice}")
        self.header.relation = " ".join(map(words.unquote, words.split(line)[1:]))
        self.header.relation_line = self._number

    def _attribute(self, word: str | None, declaration: str) -> None:
        if word is None:
            raise self._error("@attribute needs a name and a type")
        name = words.unquote(word)
        declared = self._known_types.get(declaration)
        if declared is None:
            declared = self._known_types[declaration] = self._type(name, declaration)
        if not self._depth:
            self._add(name, declared)
        if declared.kind == "relational":
            self._depth += 1

    def _add(self, name: str, declared: Type) -> None:
        header = self.header
        position = len(header.names)
        if (earlier := header.positions.setdefault(name, position)) != position:
            raise self._error(f"attribute {show(name)} is already declared on line {header.lines[earlier]}")
        if position >= limits.MAX_ATTRIBUTES:
            check_limit(header.file, self._number, "attributes", position + 1, limits.MAX_ATTRIBUTES)
        header.names.append(name)
        header.types.append(declared)
        header.lines.append(self._number)

    def _type(self, name: str, declaration: str) -> Type:
        """What follows the type itself, such as a range, a date format or a weight, is not needed."""
        tokens = words.split(declaration)
        if not tokens:
            raise self._error(f"attribute {show(name)} has no type")
        if tokens[0] == "{":
            return self._nominal(name, declaration, tokens[1:])
        kind = _KINDS.get(words.unquote(tokens[0]).lower())
        if kind is None:
            raise self._error(
                f"attribute {show(name)} has the unknown type {show(tokens[0])}; use numeric, string, "
                "date or {a,b,...}, and put a name with spaces in quotes"
            )
        return Type(kind, declaration.strip())

    def _nominal(self, name: str, declaration: str, tokens: list[str]) -> Type:
        if "}" not in tokens or "{" in (spellings := tokens[: tokens.index("}")]):
            raise self._error(f"the values of {show(name)} are not closed by }} on this line")
        levels = tuple(map(words.unquote, spellings))
        if len(set(levels)) < len(levels):
            repeated = Counter(levels).most_common(1)[0][0]
            raise self._error(f"attribute {show(name)} declares the value {show(repeated)} twice")
        return Type("nominal", declaration.strip(), levels, tuple(spellings))

    def _error(self, cause: str) -> ArffError:
        return ArffError(self.header.file, self._number, cause)
