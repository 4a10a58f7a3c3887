"""Files that are too large for a limit, or for the memory, are refused before they are held."""

import gzip
from compression import zstd

import polars as pl
import pytest

from streamsel import memory
from streamsel.connectors import TableError, read_table
from streamsel.connectors.tables import limits

FRAME = pl.DataFrame({"a": [1.5, 2.5], "b": [3.5, 4.5], "y": [0.0, 1.0]})
WRITERS = "write_csv", "write_parquet", "write_ipc", "write_ipc_stream"


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", ["MAX_CELLS", "MAX_COLUMNS", "MAX_ROWS", "MAX_BYTES"])
def test_limits_are_exact(tmp_path, monkeypatch, writer, name):
    getattr(FRAME, writer)(path := tmp_path / "t")
    limit = {"MAX_CELLS": 6, "MAX_COLUMNS": 3, "MAX_ROWS": 2, "MAX_BYTES": path.stat().st_size}[name]
    if (writer, name) == ("write_parquet", "MAX_BYTES"):  # Otherwise it stays on disk.
        path.write_bytes(gzip.compress(path.read_bytes()))
    monkeypatch.setattr(limits, name, limit)
    assert read_table(path, "y").X.shape == (2, 2)
    monkeypatch.setattr(limits, name, limit - 1)
    with pytest.raises(TableError, match=f"too many .*: {limit:,}, and the limit is {limit - 1:,}"):
        read_table(path, "y")


def test_the_files_of_a_folder_share_the_limit_on_cells(tmp_path, monkeypatch):
    for name in "1.csv", "2.csv":
        FRAME.write_csv(tmp_path / name)
    monkeypatch.setattr(limits, "MAX_CELLS", 6)
    with pytest.raises(TableError, match="too many rows x columns"):
        read_table(tmp_path, "y")


@pytest.mark.parametrize("head", [b"x,y\n" + b"1,0\n" * 200_000, b"ARROW1"], ids=["csv", "arrow"])
def test_a_plain_file_is_refused_by_its_size(save, head):
    with (path := save(head)).open("r+b") as file:
        file.truncate(16_000_000_001)  # A hole, which takes no room.
    try:
        with pytest.raises(TableError, match="too many bytes: 16,000,000,001"):
            read_table(path, "y")
    finally:
        path.unlink()


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 1_000_000)


@pytest.mark.parametrize(
    ("head", "row"),
    [
        (b"x,y\n", b"1,0\n"),
        (b"x,y\n", b"long" * 100 + b",0\n"),
        (b"@relation r\n@attribute x real\n@attribute y real\n@data\n", b"1,0\n"),
        (b"PAR1", b"\0"),
    ],
    ids=["cells", "text", "arff", "parquet"],
)
def test_reading_stops_when_the_memory_cannot_suffice(save, little_memory, head, row):
    path = save(zstd.compress(head) + zstd.compress(row * (10**6 // len(row))) * 100)
    with pytest.raises(TableError, match=r"t\.csv.*does not fit in memory: .* and 1 MB are free"):
        read_table(path, "y")


@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream"])
def test_a_small_file_is_weighed_by_its_shape_and_types(tmp_path, little_memory, writer):
    flags, path = pl.select(x=pl.repeat(True, 100_000), y=False), tmp_path / "t.arrow"
    getattr(flags, writer)(path, compression="zstd")
    assert read_table(path, "y").table.rows == 100_000
    getattr(flags.cast(pl.Float64), writer)(path, compression="zstd")
    with pytest.raises(TableError, match="does not fit in memory"):
        read_table(path, "y")


def test_line_ends_in_quotes_are_not_weighed_as_rows(save, little_memory):
    header = ",".join(f"c{at}" for at in range(99))
    assert read_table(save(f'{header},y\n"{"word\n" * 5000}"{",1" * 99}\n'), "y").table.rows == 1
