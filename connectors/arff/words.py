"""How ARFF spells a name or a value: bare, or in quotes with Java's escapes."""

import re

GAP = r"[\x00-\x20,]"  # To Weka a comma is white space.
_PLAIN = r"""[^\x00-\x20,%{}'"\\]"""
# A bare word may hold \', as in Mulan's own files.
# A quote that is never closed ends with the line, as in Weka. Nothing backtracks.
WORD = rf"""(?:'(?:[^'\\]+|\\.?)*+'?|"(?:[^"\\]+|\\.?)*+"?|(?:{_PLAIN}+|\\['"]?)++)"""

_TOKEN = re.compile(rf"{WORD}|[{{}}]|%.*")
_BARE = re.compile(rf"{_PLAIN}+")
_IN_QUOTES = {mark: re.compile(rf"\\([0-3][0-7]{{0,2}}|[4-7][0-7]?|.)|{mark}") for mark in "'\""}
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


def split(line: str) -> list[str]:
    """Return the words and braces of a header line as they are spelled, without its comment."""
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens


def unquote(word: str) -> str:
    """Return the text that a word spells. A bare word is literal, backslashes included."""
    return _IN_QUOTES[word[0]].sub(_unescape, word[1:]) if word[0] in "'\"" else word


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code is None:  # The closing quote.
        return ""
    return chr(int(code, 8)) if code[0] in "01234567" else _CONTROLS.get(code, code)


def quote(text: str) -> str:
    """Spell a text so that Weka and `unquote` both read it back."""
    return text if text != "?" and _BARE.fullmatch(text) else f"'{text.translate(_ESCAPES)}'"
