"""A damaged Keras model loads or raises a SymgraphError.

SYMGRAPH_EXAMPLES=20 tries 20 times as many.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_mutated_keras_files_load_or_are_refused(tmp_path):
    pytest.importorskip("resource")
    count = 25 * int(os.environ.get("SYMGRAPH_EXAMPLES", "1"))
    child = subprocess.run(
        [sys.executable, Path(__file__).with_name("keras_fuzzing.py"), tmp_path, str(count)],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread's buffers count to the cap
    )
    assert child.returncode == 0, child.stderr
    outcomes = json.loads(child.stdout)
    assert len(outcomes) == 3
    for suffix, counts in outcomes.items():
        assert set(counts) == {"loaded", "refused"}, suffix
