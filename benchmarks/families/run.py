"""Each op family, compiled, forward and backward, small and large, beside PyTorch.

python benchmarks/families/run.py [module ...]
"""

import importlib
import sys
import time
from pathlib import Path

import numpy as np
import torch

import symgraph as sg

BURST_SECONDS = 0.05
SETTLE_SECONDS = 0.03  # lets the other library's threads go to sleep


def as_list(outputs):
    return list(outputs) if isinstance(outputs, tuple | list) else [outputs]


def ours(function, arrays):
    sd = sg.SameDiff(seed=0)
    inputs = [sd.placeholder(None, array.shape, array.dtype) for array in arrays]
    outputs = as_list(function(sd, *inputs))
    squares = [(y * y).sum() for y in outputs if y.dtype.kind == "f"]
    wrt = [x for x in inputs if x.dtype.kind == "f"]
    step = sd.compile(outputs + (sd.grad(wrt, of=squares) if squares and wrt else []))
    feeds = dict(zip(inputs, arrays, strict=True))
    return lambda: step(feeds)


def theirs(function, arrays):
    inputs = [torch.from_numpy(np.array(a)).requires_grad_(a.dtype.kind == "f") for a in arrays]
    wrt = [x for x in inputs if x.requires_grad]

    def step():
        outputs = [y for y in as_list(function(*inputs)) if y.requires_grad]
        if outputs:
            torch.autograd.grad(outputs, wrt, [2 * y.detach() for y in outputs], allow_unused=True)

    return step


def best(step):
    time.sleep(SETTLE_SECONDS)
    step()
    times, deadline = [], time.perf_counter() + BURST_SECONDS
    while len(times) < 3 or time.perf_counter() < deadline:
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return min(times)


def main():
    modules = sorted(p.stem for p in Path(__file__).parent.glob("*.py") if p.stem != "run")
    ratios = {}
    for module in sys.argv[1:] or modules:
        for name, (function, peer, make) in importlib.import_module(module).CASES.items():
            cells = []
            for size in ("small", "large"):
                arrays = as_list(make(np.random.default_rng(0), size == "large"))
                own, other = best(ours(function, arrays)), best(theirs(peer, arrays))
                ratios[f"{name}, {size}"] = own / other
                cells.append(
                    f"{size} {own * 1e3:.3g} ms against {other * 1e3:.3g} ({own / other:.2f})"
                )
            print(f"{name}: {', '.join(cells)}", flush=True)
    slower = sorted((ratio, name) for name, ratio in ratios.items() if ratio > 1)[::-1]
    listed = "; ".join(f"{name} {ratio:.1f}x" for ratio, name in slower)
    print(f"slower than PyTorch in {len(slower)} of {len(ratios)}: {listed}")


if __name__ == "__main__":
    main()
