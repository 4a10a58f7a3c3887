"""Time the ARFF reader beside `river.stream.iter_arff`, on the public sets in STREAMSEL_DATA."""

import lzma
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from river.stream import iter_arff

from streamsel.connectors import iter_arff_rows, read_arff

SETS = {
    "dense": ["yeast", "scene", "madelon", "colon", "genbase"],
    "sparse": ["business", "bibtex", "wap", "business-wide"],
}


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """Processor time, which other programs disturb less than the clock."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def unpack(folder: Path, name: str, scratch: Path) -> Path:
    """Copy a set uncompressed, so that only parsing is timed."""
    path = scratch / f"{name}.arff"
    path.write_bytes(lzma.decompress((folder / f"{name}.arff.xz").read_bytes()))
    if (xml := folder / f"{name}.xml").exists():
        (scratch / xml.name).write_bytes(xml.read_bytes())
    return path


def compare(path: Path, kind: str) -> str:
    """Return one line of the table."""
    river = best_time(lambda: deque(iter_arff(str(path), sparse=kind == "sparse"), 0))
    whole = best_time(lambda: read_arff(path))
    rows = best_time(lambda: deque(iter_arff_rows(path), 0))
    return (
        f"{path.stem:<15}{kind:<8}{path.stat().st_size / 1e6:>5.1f}{river:>9.3f}"
        f"{whole:>11.3f}{river / whole:>7.1f}x{rows:>16.3f}{river / rows:>7.1f}x"
    )


def main() -> None:
    """Print seconds, and how many times as fast as river that is."""
    if not os.environ.get("STREAMSEL_DATA"):
        sys.exit("set STREAMSEL_DATA to the folder that holds the public data folder")
    folder = Path(os.environ["STREAMSEL_DATA"]) / "data"
    print(f"{'set':<15}{'rows':<8}{'MB':>5}{'river s':>9}{'read_arff':>11}{'':>8}{'iter_arff_rows':>16}")
    with tempfile.TemporaryDirectory() as scratch:
        for kind, names in SETS.items():
            for name in names:
                print(compare(unpack(folder, name, Path(scratch)), kind), flush=True)


if __name__ == "__main__":
    main()
