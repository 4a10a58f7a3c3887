"""One awkward table gives one selection, whichever way it comes in."""

from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest
from faces import FACES

CAUSES = ["clock", "day", "huge", "measured", "sorted area", "zip"]
LABELS = ["late", "recent", "large", "grade", "roomy", "north"]


@pytest.fixture(scope="module")
def table():
    """Each label follows from one column. The other columns are of no use, each in its own way."""
    rng, rows = np.random.default_rng(1), 600
    clock, day, huge, measured, area = (rng.choice(20_000, rows, replace=False) for _ in range(5))
    town, area = rng.integers(6, size=rows), np.sort(area)
    columns = {
        "a row number": np.arange(rows),
        "blank": pl.Series([None] * rows, dtype=pl.Float64),
        "clock": [time(step // 3600, step // 60 % 60, step % 60) for step in clock.tolist()],
        "day": [date(1970, 1, 1) + timedelta(step) if step % 50 else None for step in day.tolist()],
        "huge": 2**62 + huge,
        "key": [f"k{at}" for at in rng.permutation(rows)],
        "measured": [f"{step / 100:.2f}" for step in measured],
        "noise": rng.normal(size=rows),
        "same": ["same"] * rows,
        "sorted area": area,
        "zip": [f"0{code}100" for code in town],
        "late": np.where(clock > 9000, "yes", "no"),
        "recent": np.where(day > 9000, 1, -1),
        "large": np.where(huge > 9000, "t", "f"),
        "grade": np.array(["low", "middle", "high"])[measured // 7000],
        "roomy": [None, *(area[1:] > 9000).tolist()],
        "north": town % 2,
    }
    return pl.DataFrame(columns)


@pytest.mark.filterwarnings("ignore:Rows left out")
@pytest.mark.parametrize("face", FACES)
@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_in_python(table, face, library):
    X, Y = (part if library == "polars" else part.to_pandas() for part in (table.drop(LABELS), table[LABELS]))
    assert sorted(face(X, Y)) == CAUSES


@pytest.mark.parametrize("format", ["csv", "parquet", "ipc"])
def test_on_the_command_line(cli, table, tmp_path, format):
    getattr(table, f"write_{format}")(path := tmp_path / f"awkward.{format}")
    ran = cli("select", path, "--labels", *LABELS, "--json")
    assert sorted(pick["name"] for pick in ran.json["selected"]) == CAUSES
    assert "Left out as identifiers: a row number, key.\n" in ran.err
