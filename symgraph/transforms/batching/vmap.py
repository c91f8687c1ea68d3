"""`vmap`: a function of one row, applied to all rows."""

from collections.abc import Sequence

from symgraph.core import derivations
from symgraph.core.builder import Builder
from symgraph.core.control_flow import Body, record
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction
from symgraph.core.program import Program
from symgraph.core.shapes import symbols_of
from symgraph.core.sizes import Extent
from symgraph.core.tracing import replay
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.random import UINT64, fresh_state, mixed
from symgraph.ops.control_flow import scan
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import Identity, reshape
from symgraph.transforms.batching import control_flow  # noqa: F401  (registers its rules)
from symgraph.transforms.batching.batcher import Batcher, UnevenRowsError
from symgraph.transforms.batching.rows import SHARED, STACKED, Rows


@transaction
def vmap(graph: Graph, function: Body, mapped: Sequence[SDVariable]) -> list[SDVariable]:
    """The results of `function` on each position of the first axes, stacked."""
    state, (count, mapped) = graph.stand_in_state(), _of_one_size(mapped)
    types = [(x.dtype, x.shape[1:]) for x in mapped]
    [body], captures, held = record(graph, types, [function], random_state=state)
    arguments = [*(Rows(x, STACKED) for x in mapped), *map(Rows, captures)]
    if state in captures:
        own = mixed(fresh_state(graph), Arange.of(count, UINT64, graph))
        arguments[len(mapped) + captures.index(state)] = Rows(own, STACKED)
    results = for_all_rows(graph, body, arguments, count)
    for result in results if held else ():
        derivations.note(result, held)
    return results


def _of_one_size(mapped: Sequence[SDVariable]) -> tuple[Extent, list[SDVariable]]:
    first, count, checked = mapped[0], mapped[0].shape[0], [mapped[0]]
    for other in mapped[1:]:
        if other.shape[0] != count:
            what = f"{first.describe()} and {other.describe()} differ in the size that is mapped"
            check = Identity(other)
            other = check.outputVariable()
            count = check.unify(count, other.shape[0], what)
        checked.append(other)
    return count, [reshape(x, (count, *x.shape[1:])) for x in checked]


def for_all_rows(
    graph: Graph, program: Program, arguments: Sequence[Rows], count: Extent
) -> list[SDVariable]:
    """The program's stacked results. If the rows have sizes of their own, they run in a loop."""

    def batched() -> list[SDVariable]:
        results = Batcher(graph, count).run(program, arguments)
        if not symbols_of(rows.value.shape for rows in results).isdisjoint(program.found_sizes):
            raise UnevenRowsError
        stacked = [+rows.stacked(count) for rows in results]
        builder.keep([*stacked, *builder.size_finders()])
        return stacked

    def step(row: list[SDVariable]) -> list[SDVariable]:
        own = iter(row)
        return replay(
            graph, program, [r.value if r.layout == SHARED else next(own) for r in arguments]
        )

    builder = Builder(graph)
    try:
        return builder.run(batched)
    except UnevenRowsError:
        return scan(
            graph, step, [], [r.stacked(count) for r in arguments if r.layout != SHARED], count
        )
