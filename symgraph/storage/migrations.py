"""Bringing the document of an older file up to today's format, before it is read."""

from collections.abc import Iterator
from typing import Any


def upgrade(document: Any, version: int) -> None:
    if version < 2:
        _spell_out_origins(document["graph"])


def _all_ops(records: list[Any]) -> Iterator[Any]:
    for record in records:
        yield record
        for body in record.get("subgraphs", ()):
            yield from _all_ops(body["ops"])


def _spell_out_origins(graph: Any) -> None:
    """In version 1, the op that a node was derived from implied more than its messages."""
    ops, variables = graph["ops"], graph["variables"]
    sources = [*ops, *graph["former_ops"]]
    conditions = [source.get("conditions", []) for source in sources]
    for op in _all_ops(ops):
        if "source" in op and conditions[op["source"]]:
            op["conditions"] = [*op.get("conditions", ()), *conditions[op["source"]]]

    # It did not say what each gradient is of, and by what. Assume the most that is possible.
    backward = [op for op in ops if op.get("backward")]
    passed = {op["source"] for op in backward if op.get("source", len(ops)) < len(ops)}
    of = sorted(number for source in passed for number in ops[source]["outputs"])
    leaves = [number for number, variable in enumerate(variables) if variable["type"] != "ARRAY"]
    inner = {number for op in backward for number in op["inputs"]}
    inner -= {number for op in ops if not op.get("backward") for number in op["inputs"]}
    gradients: Any = {op["outputs"][0]: [] for op in backward if inner.isdisjoint(op["outputs"])}
    gradients.update(graph["bypassed"])
    graph["derivations"] = [[g, of, leaves, skipped] for g, skipped in gradients.items()]
    graph["folded"] = []
