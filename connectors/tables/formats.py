"""What a file's name says about its format."""

import os
import re

type FilePath = str | os.PathLike[str]

FORMATS = {
    **{".arff": "arff", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet"},
    **dict.fromkeys([".arrow", ".feather", ".ipc"], "arrow"),
}
WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"
UNWRITTEN = *WORKBOOKS, ".json", ".jsonl", ".ndjson", ".zip"
KNOWN = "CSV, TSV, Parquet, Arrow and ARFF"

_ENDINGS = "|".join(map(re.escape, [*FORMATS, *UNWRITTEN]))
_NAME = re.compile(rf"(.+?|)({_ENDINGS})?(\.gz|\.bz2|\.xz|\.zst)?", re.IGNORECASE | re.DOTALL)


def split_name(path: FilePath) -> tuple[str, str, str]:
    """Return the stem, the format's suffix and the compression's, as in ("sales", ".csv", ".gz")."""
    match = _NAME.fullmatch(os.path.basename(path))
    assert match  # Every part is optional.
    stem, suffix, packing = match.groups("")
    return stem, suffix.lower(), packing.lower()


def output_format(path: FilePath) -> str | None:
    """Return the format that a name asks for, if any. Refuse one that cannot be written."""
    suffix = split_name(path)[1]
    if suffix in UNWRITTEN:
        raise ValueError(f"cannot write {os.fspath(path)}: the formats are {KNOWN}, not {suffix}")
    return FORMATS.get(suffix)
