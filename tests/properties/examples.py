"""How many random graphs to try. SYMGRAPH_EXAMPLES=100 tries 100 times as many."""

import os

from hypothesis import Phase, settings
from hypothesis import strategies as st

SEEDS = st.integers(0, 2**32)
LENGTHS = st.sampled_from([6, 4, 9, 2])


def examples(count):
    return settings(
        max_examples=count * int(os.environ.get("SYMGRAPH_EXAMPLES", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # a smaller seed is no simpler graph
    )
