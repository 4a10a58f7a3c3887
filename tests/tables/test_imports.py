import subprocess
import sys

import polars as pl


def test_selecting_from_csv_and_parquet_loads_no_arff_kernel(tmp_path):
    frame = pl.DataFrame({"x": range(40), "y": [0] * 20 + [1] * 20})
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    code = """import sys, streamsel.cli
for file in "t.csv", "t.parquet":
    assert not streamsel.cli.main(["select", file, "--labels", "y", "--output", f"out-{file}"])
print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "streamsel.core.selector" in modules
    arff = {name for name in modules if name.startswith("streamsel.connectors.arff.")}
    assert arff <= {"streamsel.connectors.arff.conventions", "streamsel.connectors.arff.errors"}
