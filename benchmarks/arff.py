"""Time the ARFF reader beside `river.stream.iter_arff`, on the public sets in STREAMSEL_DATA."""

import lzma
import tempfile
from collections import deque
from pathlib import Path

from river.stream import iter_arff

from benchmarks.common import best_times, data_path, heading, row
from streamsel.connectors import iter_arff_rows, read_arff

SETS = {
    "dense": ["yeast", "scene", "madelon", "colon", "genbase"],
    "sparse": ["business", "bibtex", "wap", "business-wide"],
}


def unpack(name, scratch):
    """Copy a set uncompressed, so that only parsing is timed."""
    path = scratch / f"{name}.arff"
    path.write_bytes(lzma.decompress(data_path(name).read_bytes()))
    if (xml := data_path(name).with_name(f"{name}.xml")).exists():
        (scratch / xml.name).write_bytes(xml.read_bytes())
    return path


def compare(path, kind):
    river, *ours = best_times(
        lambda: deque(iter_arff(str(path), sparse=kind == "sparse"), 0),
        lambda: read_arff(path),
        lambda: deque(iter_arff_rows(path), 0),
        repeats=3,
    )
    row(path.stem, kind, f"{river * 1e3:,.0f}", *(f"{river / seconds:.1f}" for seconds in ours))


def main():
    heading("Reading ARFF", "set", "rows", "river, ms", "river / `read_arff`", "river / `iter_arff_rows`")
    with tempfile.TemporaryDirectory() as scratch:
        for kind, names in SETS.items():
            for name in names:
                compare(unpack(name, Path(scratch)), kind)
