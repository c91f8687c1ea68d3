"""The peak memory of a call beside PyTorch's, each workload in a fresh process. Linux only.

python benchmarks/memory.py [--workloads varied]
"""

import argparse
import importlib
import multiprocessing
from pathlib import Path

import numpy as np
from adapters import ADAPTERS
from workloads import cnn

LIBRARIES = ("torch", "symgraph.compiled")


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def peak(library, module, name):
    """How far resident memory rises over three calls, results and compilation included."""
    adapter, generator = ADAPTERS[library](), np.random.default_rng(0)
    adapter.prepare(cnn(generator, 2, 4, [1, 2]))()  # loads the library's own code
    run = adapter.prepare(importlib.import_module(module).WORKLOADS[name](generator))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    for _ in range(3):
        run()
    return megabytes("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", default="workloads", help="a module with WORKLOADS")
    module = parser.parse_args().workloads
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in importlib.import_module(module).WORKLOADS:
            cells = (f"{k} {pool.apply(peak, (k, module, name)):.1f} MB" for k in LIBRARIES)
            print(f"{name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
