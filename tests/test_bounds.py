"""numba checks no index unless told to, so the fuzzers run again with checks on. `STREAMSEL_FUZZ` lengthens them."""

import os
import subprocess
import sys
from pathlib import Path

FUZZERS = "arff/test_properties.py", "core/test_decisions.py", "core/test_state.py", "messages/test_fuzz.py"


def test_kernels_stay_in_bounds(tmp_path):
    command = [sys.executable, "-m", "pytest", "-qn0", "-p", "no:cacheprovider", *FUZZERS, "-k", "fuzzed or floats"]
    # The usual cache holds unchecked code, which numba would reuse.
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    result = subprocess.run(
        command, cwd=Path(__file__).parent, env=os.environ | checked, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
