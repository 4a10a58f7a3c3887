"""A river union whose members may return the same column."""

from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
from river import compose


# It keeps river's class name, since that is its key in a pipeline.
class TransformerUnion(compose.TransformerUnion):
    """Of columns with one name the first member's is kept, in a frame as river does in a row."""

    def __init__(self, *transformers: object) -> None:
        # river unpacks only a union of the very class being built.
        super().__init__(*map(_adopted, transformers))

    def __add__(self, other: object) -> compose.TransformerUnion:
        return super().__add__(_adopted(other))

    def transform_many(self, X: Any) -> Any:
        frames: list[nw.DataFrame[Any]] = []
        taken: set[Hashable] = set()
        members: Any = self.transformers.values()
        for member in members:
            frame = nw.from_native(member.transform_many(X), eager_only=True)
            # By position: pandas takes True and False for a mask, and polars takes "*" and "^a$" for patterns.
            new = [place for place, name in enumerate(frame.columns) if name not in taken]
            if len(new) == len(frame.columns):
                frames.append(frame)
            elif new:
                frames.append(frame[:, new])
            taken.update(frame.columns)
        return nw.concat(frames, how="horizontal").to_native()


def _adopted(member: object) -> object:
    return TransformerUnion(*member.transformers.items()) if type(member) is compose.TransformerUnion else member
