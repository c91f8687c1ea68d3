"""Time symgraph beside its peers, on the same work, in one run.

Every library lives in a process of its own, so that no thread pool disturbs another, and
the processes take turns, so that a drift in the machine's speed reaches them all. A time
counts only if the results agree with those of the first library named.

    pip install ".[benchmarks]"
    python benchmarks/run.py [--only mlp cnn] [--libraries torch jax symgraph.compiled]

`--workloads` chooses another set: `varied`; `programs` and `varied_programs`, which hold loops,
small calls and Jacobians; or `networks` and `varied_networks`. The last four bring their
own adapters.
"""

import argparse
import importlib
import json
import multiprocessing
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import adapters
import numpy as np

TURN_SECONDS = 0.3
SETTLE_SECONDS = 0.25  # lets the previous library's spinning threads go to sleep
TOLERANCE = 5e-3  # relative, in the 2-norm; a ReLU input within rounding of 0 may flip
DOUBLE_TOLERANCE = 1e-8

worker = {}


def adapters_of(module):
    return getattr(importlib.import_module(module), "ADAPTERS", adapters.ADAPTERS)


def start(library, module, name):
    """Build the workload in this process; return the time to a first result, and the result."""
    warnings.simplefilter("ignore")
    if "adapter" not in worker:
        worker["adapter"] = adapters_of(module)[library]()
    work = importlib.import_module(module).WORKLOADS[name](np.random.default_rng(0))
    began = time.perf_counter()
    worker["run"] = worker["adapter"].prepare(work)
    results = worker["run"]()
    return time.perf_counter() - began, [np.array(np.asarray(value)) for value in results]


def take_turn():
    """The median time of one call over a short burst."""
    time.sleep(SETTLE_SECONDS)
    run, times = worker["run"], []
    run()
    deadline = time.perf_counter() + TURN_SECONDS
    while len(times) < 3 or time.perf_counter() < deadline:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def agree(results, reference, module):
    single = getattr(importlib.import_module(module), "TOLERANCE", TOLERANCE)
    tolerance = DOUBLE_TOLERANCE if reference[0].dtype == np.float64 else single
    return all(
        ours.shape == theirs.shape
        and np.linalg.norm(ours - theirs) <= tolerance * (np.linalg.norm(theirs) + 2e-4)
        for ours, theirs in zip(results, reference, strict=True)
    )


def measure(pools, module, name, rounds):
    """Seconds to the first result and per later call, for each library that gets it right."""
    first, reference = {}, None
    for library, pool in pools.items():
        try:
            seconds, results = pool.submit(start, library, module, name).result()
        except Exception as error:
            print(f"  {library} did not run {name}: {error!r:.120}")
            continue
        reference = reference or results
        if agree(results, reference, module):
            first[library] = seconds
        else:
            print(f"  {library} disagrees on {name}")
    turns = [{k: pools[k].submit(take_turn).result() for k in first} for _ in range(rounds)]
    return {k: {"first": first[k], "call": statistics.median(t[k] for t in turns)} for k in first}


def report(table, library, peers, title):
    """Print the library's speed-up over the fastest of `peers`, and name what is left out."""
    ratios = {}
    for name, row in table.items():
        times = [row[peer]["call"] for peer in peers if peer in row]
        if times and library in row:
            ratios[name] = min(times) / row[library]["call"]
    figures = "no figure"
    if ratios:
        mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
        figures = f"geometric mean {mean:.2f}x, worst {ratios[worst]:.2f}x ({worst})"
    missing = ", ".join(name for name in table if name not in ratios)
    gaps = f"; INCOMPLETE, without {missing}" if missing else ""
    print(f"{library} against {title}: {figures}{gaps}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--libraries", nargs="+", help="by default, all that the set has adapters for"
    )
    parser.add_argument("--workloads", default="workloads", help="a module with WORKLOADS")
    parser.add_argument("--only", nargs="+", help="workload names")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()

    context = multiprocessing.get_context("spawn")
    known = adapters_of(options.workloads)
    if unknown := set(options.libraries or ()) - known.keys():
        parser.error(f"no adapter for {', '.join(unknown)}; choose from {', '.join(known)}")
    pools = {k: ProcessPoolExecutor(1, mp_context=context) for k in options.libraries or known}
    table = {}
    for name in options.only or importlib.import_module(options.workloads).WORKLOADS:
        row = table[name] = measure(pools, options.workloads, name, options.rounds)
        cells = (f"{k} {c['call'] * 1e3:.3g} ms ({c['first']:.2f} s)" for k, c in row.items())
        print(f"{name}: {', '.join(cells)}", flush=True)
    for pool in pools.values():
        pool.shutdown()
    if options.json:
        options.json.write_text(json.dumps(table, indent=1))
    peers = [library for library in pools if not library.startswith("symgraph")]
    for library in pools:
        if library not in peers:
            report(table, library, peers, "the fastest peer")
            for kind in ("train", "infer"):
                if part := {name: row for name, row in table.items() if name.startswith(kind)}:
                    report(part, library, peers, f"the fastest peer, {kind}")
    if {"symgraph.numpy", "autograd"} <= pools.keys():
        report(table, "symgraph.numpy", ["autograd"], "autograd")


if __name__ == "__main__":
    main()
