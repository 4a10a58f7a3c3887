"""Checks on output paths, made before the work that would fill them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

STDOUT = "/dev/stdout"


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str | Path]) -> None:
    """Refuse an output, given by its option, that cannot be written or would replace a file in use."""
    taken = {_identity(path): "an input of this command" for path in inputs}
    if os.path.isfile(STDOUT):
        taken[_identity(STDOUT)] = "where standard output goes"
    for option, path in outputs.items():
        if path is None:
            continue
        if fault := _fault(path) or ((owner := taken.get(_identity(path))) and f"it is {owner}"):
            raise ValueError(f"cannot write {option} {path}: {fault}")
        if not _is_device(path):
            taken[_identity(path)] = f"also the {option} file"


def _fault(path: str) -> str | None:
    if path in ("", "-"):
        return "name a file, since standard output holds the result"
    if os.path.isdir(path) or path.endswith(("/", os.sep)):
        return "it is a folder"
    if os.path.exists(path) and not os.access(path, os.W_OK):
        return "permission denied"
    if _is_device(path):
        return None
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        return "its folder does not exist"
    return None if os.access(folder, os.W_OK | os.X_OK) else "its folder is not writable"


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _identity(path: str | Path) -> object:
    """Return what is equal for two names of one file, whether it exists yet or not."""
    try:
        status = os.stat(0 if path == "-" else path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
