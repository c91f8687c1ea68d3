"""What `sd.compile` returns."""

from __future__ import annotations

from symgraph.core.graph import Graph
from symgraph.core.variable import Feeds
from symgraph.runtime.function import Function, Planning
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.plan import Plan


def native_backend(plan: Plan) -> Kernel:
    from symgraph.runtime.jit.partition import compile_plan  # LLVM is slow to import

    return compile_plan(plan)


class CompiledFunction(Function):
    """`function(feeds)` gives the outputs by name. Code is generated at the first call."""

    def __init__(self, graph: Graph, planning: Planning) -> None:
        super().__init__(graph, planning, native_backend)

    def explain(self, feeds: Feeds | None = None) -> str:
        """What is fused for these feeds: each kernel with its loops, and each op left to NumPy."""
        from symgraph.runtime.jit.report import describe

        prepared, _, sizes = self.checked(feeds)
        return describe(prepared.run, sizes)
