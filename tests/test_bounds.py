"""numba checks no index unless told to, so some tests run again with checks on. `STREAMSEL_FUZZ` lengthens them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import streamsel
from streamsel import connectors

# Each file or folder, with words from the names of the tests to run.
CHECKED = {
    "arff/test_properties.py": "fuzzed or floats",
    "core/test_decisions.py": "fuzzed",
    "core/test_state.py": "fuzzed",
    "data/test_sparse.py": "",
    "data/test_tools.py": "partly_sparse",
    "data/test_vocabulary.py": "odd_name",
    "evaluation/test_mlknn.py": "twin or fewer_rows",
    "messages/test_fuzz.py": "fuzzed",
    "methods": "slow or worked or degenerate or nothing_in_it or side_by_side or test_partly_known or test_scaled",
}


def kernels():
    paths = [path for package in (streamsel, connectors) for path in Path(package.__file__).parent.rglob("*.py")]
    marked = re.compile(r"^@(?:bare_)?kernel\ndef (\w+)", re.M)
    return {f"{path.stem}.{name}" for path in paths for name in marked.findall(path.read_text(encoding="utf-8"))}


def test_kernels_stay_in_bounds(tmp_path):
    words = " or ".join(f"({Path(path).name} and ({names or 'test'}))" for path, names in CHECKED.items())
    command = [sys.executable, "-m", "pytest", "-qn0", "-p", "no:cacheprovider", "--hypothesis-profile=brief"]
    # The usual cache holds unchecked code, which numba would reuse.
    checked = {"STREAMSEL_FUZZ": "100", **os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run(
        [*command, *CHECKED, "-k", words], cwd=Path(__file__).parent, env=checked, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    reached = {path.name.rpartition("_")[0] for path in tmp_path.rglob("*.nbi")}
    assert kernels()
    assert kernels() - reached == set()
