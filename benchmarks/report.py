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


def cells(name, row):
    peer, ours = fastest_peer(row), row[OURS]
    found = {
        "Workload": f"`{name}`",
        "Fastest peer, ms": f"{row[peer]['call'] * 1e3:.3g} ({peer})",
        "Compiled, ms": f"{ours['call'] * 1e3:.3g}",
        "Ratio": f"{speedup(row):.{2 if speedup(row) < 10 else 0}f}x",
    }
    if "jax" in row:
        found["First result, s (JAX)"] = f"{ours['first']:.2f} ({row['jax']['first']:.2f})"
    else:
        found["First result, s"] = f"{ours['first']:.2f}"
    if {"autograd", INTERPRETER} <= row.keys():
        ratio = row["autograd"]["call"] / row[INTERPRETER]["call"]
        found["Interpreter against autograd"] = f"{ratio:.1f}x"
    return found


def markdown(table):
    rows = [cells(name, row) for name, row in table.items()]
    headings = [*dict.fromkeys(heading for row in rows for heading in row)]
    lines = [headings, ["---"] * len(headings), *([r.get(h, "") for h in headings] for r in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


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
        print(markdown(table))
    if options.chart:
        draw_chart(tables, options.chart)


if __name__ == "__main__":
    main()
