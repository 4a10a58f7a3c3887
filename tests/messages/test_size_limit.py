"""Sender and receiver agree, to the byte, on the largest message."""

import pytest

from streamsel.connectors.messages import codec, parts
from streamsel.connectors.messages.schema import VERSION, Feature, MessageError

MESSAGE = Feature(v=VERSION, name="a", values=bytes(2_000_000))


def test_a_message_of_one_byte_too_many_is_refused_at_both_ends(monkeypatch):
    def limit(size):
        for module in codec, parts:
            monkeypatch.setattr(module, "MAX_MESSAGE_BYTES", size)

    def receive():
        assembler = parts.Assembler(print)
        return [assembler.read("job", record) for record in records][-1]

    limit(len(data := codec.encode(MESSAGE)))
    records = list(codec.in_parts(data))
    assert receive() == MESSAGE
    limit(len(data) - 1)
    with pytest.raises(ValueError, match="too many bytes in one message"):
        next(codec.in_parts(data))
    with pytest.raises(MessageError, match="pass the limit"):
        receive()
