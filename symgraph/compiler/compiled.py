"""What `sd.compile` returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from symgraph.core.graph import Graph
from symgraph.core.program import Program
from symgraph.core.variable import Feeds, SDVariable
from symgraph.runtime.function import Function
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.session import outputs_planning

if TYPE_CHECKING:
    from symgraph.compiler.profiling import KernelProfile


def native_backend(program: Program) -> Kernel:
    from symgraph.compiler.partition import compile_program  # LLVM is slow to import

    return compile_program(program)


class CompiledFunction(Function):
    """A part of a graph as native code, as `sd.compile` makes it.

    `function(feeds)` gives the outputs as `sd.output` does. Code is generated at the first call.

    Parameters
    ----------
    graph
        The graph, whose later edits and stored values the function follows.
    outputs, training
        As for `sd.compile`.
    """

    def __init__(self, graph: Graph, outputs: Sequence[SDVariable], training: bool) -> None:
        super().__init__(graph, outputs_planning(graph, outputs, training), native_backend)
        self._outputs, self._training = outputs, training

    def __reduce__(self) -> tuple[Any, ...]:
        # Machine code suits one process, so it is generated again where the function lands.
        return CompiledFunction, (self.graph, self._outputs, self._training)

    def explain(self, feeds: Feeds | None = None) -> str:
        """What is fused for these `feeds`: each kernel with its loops, and each op left unfused."""
        from symgraph.compiler.report import describe

        prepared, _, sizes = self.checked(feeds)
        return describe(prepared.run, sizes)

    def profile(self, feeds: Feeds | None = None) -> "KernelProfile":
        """The time of each kernel, with its ops and lines, and its GFLOP/s and bytes a second.

        It runs a few times on `feeds`, which are as for a call, and changes no stored value.
        Kernels are numbered as in `explain`.
        """
        from symgraph.compiler.profiling import profile

        prepared, arguments, sizes = self.checked(feeds)
        return profile(prepared.run, self.with_stored(arguments, prepared.plan), sizes)
