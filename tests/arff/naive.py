"""A slow, obvious reader after Weka's, and helpers that the ARFF tests share."""

import math
from typing import NamedTuple

import numpy as np

CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class Token(NamedTuple):
    text: str
    quoted: bool = False


OPEN, CLOSE, MISSING = Token("{"), Token("}"), Token("?")


def take_quoted(chars):
    mark, text = chars.pop(0), ""
    while chars and (char := chars.pop(0)) != mark:
        if char == "\\" and chars:
            char = chars.pop(0)
            if char in "01234567":
                while chars and chars[0] in "01234567" and len(char) < (3 if char[0] < "4" else 2):
                    char += chars.pop(0)
                char = chr(int(char, 8))
            else:
                char = CONTROLS.get(char, char)
        text += char
    return Token(text, quoted=True)


def take_bare(chars):
    text = ""
    while chars and chars[0] > " " and chars[0] not in ",%{}":
        if chars[0] in "'\"" and not text.endswith("\\"):
            break
        text += chars.pop(0)
    return Token(text)


def tokens(line):
    chars, found = list(line), []
    while chars and chars[0] != "%":
        if chars[0] <= " " or chars[0] == ",":
            chars.pop(0)
        elif chars[0] in "{}":
            found.append(Token(chars.pop(0)))
        else:
            found.append(take_quoted(chars) if chars[0] in "'\"" else take_bare(chars))
    return found


def value(token, kind):
    if token in (OPEN, CLOSE):
        raise ValueError("a brace is not a value")
    if token == MISSING:
        return math.nan
    if isinstance(kind, list):
        return kind.index(token.text)
    return 0 if kind == "string" else float(token.text)


def row_and_weight(line, kinds):
    if line[0] == OPEN:
        end = line.index(CLOSE)
        pairs = list(zip(line[1:end:2], line[2:end:2], strict=True))
        if not all(index.text.isdigit() and not index.quoted for index, _ in pairs):
            raise ValueError("bad index")
        cells = {int(index.text): token for index, token in pairs}
        if list(cells) != sorted(cells) or len(cells) < len(pairs) or max(cells, default=0) >= len(kinds):
            raise ValueError("bad indices")
        row = [value(cells[at], kind) if at in cells else 0 for at, kind in enumerate(kinds)]
        rest = line[end + 1 :]
    else:
        row = [value(token, kind) for token, kind in zip(line[: len(kinds)], kinds, strict=True)]
        rest = line[len(kinds) :]
    if rest and (len(rest) != 3 or rest[::2] != [OPEN, CLOSE]):
        raise ValueError("bad ending")
    weight = value(rest[1], "numeric") if rest else 1
    return row, 1 if math.isnan(weight) else weight


def read(text):
    """Return {name: values} for the numeric and nominal attributes, and the weights."""
    lines = [found for line in text.split("\n") if (found := tokens(line))]
    start = [line[0].text.lower() for line in lines].index("@data")
    kinds = {
        name.text: [level.text for level in rest[: rest.index(CLOSE)]] if kind == OPEN else kind.text.lower()
        for _, name, kind, *rest in lines[1:start]
    }
    rows = [row_and_weight(line, list(kinds.values())) for line in lines[start + 1 :]]
    columns = {name: [row[at] for row, _ in rows] for at, name in enumerate(kinds) if kinds[name] != "string"}
    return columns, [weight for _, weight in rows]


def dense(X):
    return X if isinstance(X, np.ndarray) else X.toarray()


def columns_of(data):
    """Return {name: values} for the features and the labels of an ArffData."""
    table = np.hstack([dense(data.X), data.Y])
    return dict(zip(data.feature_names + data.label_names, table.T.tolist(), strict=True))


def weights_of(data):
    return [1] * len(data.Y) if data.weights is None else data.weights.tolist()
