"""Put a message back together from its parts."""

from collections.abc import Callable

from streamsel.connectors.messages.codec import decode
from streamsel.connectors.messages.schema import MAX_MESSAGE_BYTES, Message, MessageError, Part

MAX_UNFINISHED = 32
MAX_HELD_BYTES = 2 * MAX_MESSAGE_BYTES


class Assembler:
    """Holds the parts of unfinished messages, by job and id, oldest first.

    Past its limits the oldest is given up, so that a sender that died cannot block others. `dropped` hears of it.
    `last_parts` are those that came before the last part of the latest whole message.
    """

    def __init__(self, dropped: Callable[[str, str], None]) -> None:
        self.held: dict[tuple[str, str], dict[int, Part]] = {}
        self.last_parts: list[Part] = []
        self._dropped = dropped

    def read(self, job: str, data: bytes | None) -> Message | None:
        """Return the message that a record of this job holds or completes, if any."""
        message = _decode(job, data)
        return self.add(job, message) if type(message) is Part else message

    def add(self, job: str, part: Part) -> Message | None:
        """Return the whole message once its last part is in."""
        if (data := self.join(job, part)) is None:
            return None
        if isinstance(message := _decode(job, data), Part):
            raise MessageError("parts cannot hold a part")
        return message

    def join(self, job: str, part: Part) -> bytes | None:
        """Like `add`, for bytes of any kind."""
        key = job, part.id
        before = self.held.get(key, {})
        if part.index >= part.count or any(other.count != part.count for other in before.values()):
            raise MessageError(f"part {part.index} of {part.count} does not fit message {part.id!r}")
        parts = before | {part.index: part}
        if _size(parts) > MAX_MESSAGE_BYTES:
            raise MessageError(f"the parts of message {part.id!r} pass the limit of {MAX_MESSAGE_BYTES:,} bytes")
        if len(parts) < part.count:
            self.held[key] = parts
            self._trim()
            return None
        self.last_parts = list(self.held.pop(key, {}).values())
        return b"".join(parts[index].data for index in range(part.count))

    def forget(self, job: str) -> list[str]:
        """Let go of a job's unfinished messages, and return their ids."""
        names = [name for owner, name in self.held if owner == job]
        for name in names:
            del self.held[job, name]
        return names

    def _trim(self) -> None:
        while len(self.held) > MAX_UNFINISHED or sum(map(_size, self.held.values())) > MAX_HELD_BYTES:
            job, name = key = next(iter(self.held))
            count = len(self.held.pop(key))
            self._dropped(
                job, f"message {name!r} is given up after {count} parts: the unfinished are too many or too large"
            )


def _decode(job: str, data: bytes | None) -> Message:
    message = decode(data)
    if message.job is not None and message.job != job:
        raise MessageError(f"the message is for job {message.job!r:.200}, and its key names another")
    return message


def _size(parts: dict[int, Part]) -> int:
    return sum(len(part.data) for part in parts.values())
