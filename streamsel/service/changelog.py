"""The stored state of one partition's jobs, as keys and values, of which only the changed are written again."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

import msgspec

from streamsel.connectors.messages.codec import encode
from streamsel.core.state import Piece

# Under format 2, a job that has had no message since may still have all its pieces in format 1.
FORMAT = 2
# No job has an empty name, so that name holds what is the partition's own.
OWN = ""
PLACE = "place"


class Place(msgspec.Struct):
    """The next input offset. It is stored with the state, so the two agree whatever becomes of the group's offsets."""

    format: int
    offset: int


class Changelog:
    """A key is a job's name, NUL, and the name of a piece."""

    def __init__(self) -> None:
        self._stamps: dict[str, dict[str, Hashable]] = {}

    def note(self, owner: str, pieces: Mapping[str, Piece]) -> None:
        """Take it that these pieces are stored."""
        self._stamps[owner] = {name: piece.stamp for name, piece in pieces.items()}
        if not pieces:
            del self._stamps[owner]

    def note_outdated(self, owner: str, names: Iterable[str]) -> None:
        """Take it that pieces of these names are stored, and that the next change must replace or delete each."""
        self._stamps[owner] = dict.fromkeys(names, object())

    def changes(self, owner: str, pieces: Mapping[str, Piece]) -> Iterator[tuple[bytes, bytes | None]]:
        """Yield the writes that make these the owner's stored pieces. None deletes."""
        before = self._stamps.get(owner, {})
        for name in sorted(before.keys() - pieces.keys()):
            yield f"{owner}\0{name}".encode(), None
        for name, piece in pieces.items():
            if name not in before or before[name] != piece.stamp:
                yield f"{owner}\0{name}".encode(), piece.make()
        self.note(owner, pieces)


def by_owner(stored: Mapping[bytes, bytes]) -> dict[str, dict[str, bytes]]:
    owners: dict[str, dict[str, bytes]] = defaultdict(dict)
    for key, value in stored.items():
        owner, _, name = key.decode().partition("\0")
        owners[owner][name] = value
    return owners


def place_piece(offset: int) -> Piece:
    return Piece(offset, lambda: encode(Place(FORMAT, offset)))


def read_place(data: bytes) -> int:
    place = msgspec.msgpack.decode(data, type=Place)
    if not 1 <= place.format <= FORMAT:
        raise ValueError(f"it has format {place.format}, and this streamsel reads formats 1 to {FORMAT}; upgrade it")
    return place.offset
