"""The table and the chart of docs/performance.md, from what `run.py --json` wrote.

python benchmarks/report.py figures.json [more.json] [--chart docs/speedups.svg]
"""

import argparse
import json
from pathlib import Path

OURS, INTERPRETER = "symgraph.compiled", "symgraph.numpy"


def fastest_peer(row):
    return min((k for k in row if not k.startswith("symgraph")), key=lambda k: row[k]["call"])


def speedup(row):
    return row[fastest_peer(row)]["call"] / row[OURS]["call"]


def print_table(table):
    print("| Workload | Fastest peer, ms | Compiled, ms | Ratio", end=" ")
    print("| First result, s (JAX) | Interpreter against autograd |")
    print("|---|---|---|---|---|---|")
    for name, row in table.items():
        peer, interpreted = fastest_peer(row), ""
        if {"autograd", INTERPRETER} <= row.keys():
            interpreted = f"{row['autograd']['call'] / row[INTERPRETER]['call']:.1f}x"
        print(
            f"| `{name}` | {row[peer]['call'] * 1e3:.3g} ({peer}) | {row[OURS]['call'] * 1e3:.3g} "
            f"| {speedup(row):.1f}x | {row[OURS]['first']:.2f} ({row['jax']['first']:.2f}) "
            f"| {interpreted} |"
        )
    print()


def draw_chart(tables, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(1, len(tables), figsize=(5 * len(tables), 4), squeeze=False)
    for axis, table in zip(axes[0], tables, strict=True):
        ratios = sorted((speedup(row), name) for name, row in table.items())
        bars = axis.barh([name for _, name in ratios], [ratio for ratio, _ in ratios])
        axis.bar_label(bars, fmt="%.1fx", padding=2)
        axis.axvline(1, color="black", linewidth=0.8)
        axis.set_xlabel("times as fast as the fastest peer")
        axis.spines[["top", "right"]].set_visible(False)
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="+", type=Path)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    tables = [json.loads(path.read_text()) for path in options.figures]
    for table in tables:
        print_table(table)
    if options.chart:
        draw_chart(tables, options.chart)


if __name__ == "__main__":
    main()
