"""The parameters of a stream, checked."""

import numbers
from typing import Any, NamedTuple

from streamsel.limits import MAX_K, check_limit

ALPHA, LEAST_ALPHA = 0.02, 1e-100


class Settings(NamedTuple):
    k: int | None
    rule: str
    alpha: float
    delta: float | None


def checked_whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")
    return int(value)


def checked_k(k: int | None) -> int | None:
    if k is None:
        return None
    if isinstance(k, bool) or not isinstance(k, numbers.Integral) or k < 1:
        raise ValueError(f"k must be a whole number from 1 up, or None, not {k!r}")
    check_limit("features to keep", k, MAX_K)
    return int(k)


def checked_settings(k: int | None, rule: str, alpha: float, delta: float | None) -> Settings:
    if rule not in ("joint", "pairwise"):
        raise ValueError(f"rule must be 'joint' or 'pairwise', not {rule!r}")
    if not (isinstance(alpha, numbers.Real) and LEAST_ALPHA <= alpha < 1):
        raise ValueError(f"alpha must lie between {LEAST_ALPHA} and 1, not {alpha!r}")
    if delta is not None and not (isinstance(delta, numbers.Real) and delta >= 0):
        raise ValueError(f"delta must be 0 or more, or None, not {delta!r}")
    return Settings(checked_k(k), rule, float(alpha), None if delta is None else float(delta))
