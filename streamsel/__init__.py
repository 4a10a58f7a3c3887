"""Online feature selection for multi-label data."""

from typing import TYPE_CHECKING

from streamsel._lazy import lazy_names

if TYPE_CHECKING:
    from streamsel.core.decisions import Decision, Outcome
    from streamsel.core.selector import StreamSelector
    from streamsel.streams import Categorical, Column, Labels

__all__ = ["Categorical", "Column", "Decision", "Labels", "Outcome", "StreamSelector"]

__getattr__ = lazy_names(
    __name__,
    {
        "core.decisions": ["Decision", "Outcome"],
        "core.selector": ["StreamSelector"],
        "streams": ["Categorical", "Column", "Labels"],
    },
)
