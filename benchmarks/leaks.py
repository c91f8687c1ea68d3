"""How much the process grows while it builds, compiles and drops many different graphs.

python benchmarks/leaks.py [--graphs 1000]
"""

import argparse
import gc

import llvmlite
import numpy as np
from memory import megabytes

import symgraph as sg

WARM_UP = 30


def use_and_drop(number):
    """The width and the factor are in the machine code, so no two graphs share theirs."""
    sd = sg.SameDiff()
    width = 2 + number
    x = sd.placeholder("x", ("batch", width))
    function = (sd.math.abs, sd.math.square, sd.nn.relu)[number % 3]
    sd.compile(function(x * (1.5 + number)) + x)({"x": np.ones((2, width), "float32")})


def resident_megabytes():
    gc.collect()
    return megabytes("VmRSS")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=1000)
    graphs = parser.parse_args().graphs
    for number in range(WARM_UP):
        use_and_drop(number)
    before = resident_megabytes()
    for number in range(WARM_UP, WARM_UP + graphs):
        use_and_drop(number)
    growth = resident_megabytes() - before
    print(f"llvmlite {llvmlite.__version__}: {growth:.1f} MB more after {graphs:,} graphs")


if __name__ == "__main__":
    main()
