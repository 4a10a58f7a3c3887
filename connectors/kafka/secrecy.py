"""Keep secrets out of text, and out of kafka-python's log."""

import logging
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

# At DEBUG, kafka-python prints its settings, each SASL request, and the bytes on the wire.
_REVEALING = re.compile(r"SaslAuthenticate|auth_bytes|sasl_plain_password|ssl_password| (Send|Recv): b")
_URL_PASSWORD = re.compile(r"://[^/:]*:(.*)@")


def secrets_of(settings: Mapping[str, Any]) -> set[str]:
    """Return each secret, in the spellings that a message might give it."""
    found = [value for name, value in settings.items() if "password" in name and isinstance(value, str | bytes)]
    texts = {value if isinstance(value, str) else value.decode(errors="replace") for value in found}
    for name in "proxy_url", "socks5_proxy":
        if match := _URL_PASSWORD.search(settings.get(name) or ""):
            texts |= {match[1], unquote(match[1])}
    spelled = [(text, repr(text)[1:-1], repr(text.encode(errors="replace"))[2:-1]) for text in texts if text]
    return {spelling for spellings in spelled for spelling in spellings}


def scrub(text: str, secrets: set[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


class _Guard(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self.secrets: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        try:
            text = record.getMessage()
        except Exception:  # A faulty log call must not break the client, nor print its arguments.
            return False
        record.msg, record.args = scrub(text, self.secrets), None
        return not _REVEALING.search(text)


_GUARD = _Guard()


def guard_log(secrets: set[str]) -> None:
    """Filter each of kafka-python's loggers, since a parent's filter does not see its children's records."""
    _GUARD.secrets = _GUARD.secrets | secrets
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("kafka."):
            logging.getLogger(name).addFilter(_GUARD)
