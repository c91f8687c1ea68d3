"""The one rewrite that edits the user's graph, and only when asked."""

from __future__ import annotations

from symgraph.core import edits
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.fused_batch_norm import FusedBatchNorm


@transaction
def unfuse_batch_norm(graph: Graph) -> None:
    replacements: dict[SDVariable, SDVariable] = {}
    for op in graph.ops():
        if isinstance(op, FusedBatchNorm):
            with graph.scoped(f"{op.output.name}/"), graph.deriving(op.origin):
                replacements.update(zip(op.outputs, op.decompose(*op.inputs), strict=True))
    edits.replace(graph, replacements)
