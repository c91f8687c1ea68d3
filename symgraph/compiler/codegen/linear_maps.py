"""The loops of a `MapStatement`: each vector of its sources is loaded once, for all its targets."""

from contextlib import ExitStack

from symgraph.compiler.codegen.emitter import ExpressionEmitter, Known, Lanes
from symgraph.compiler.ir.expressions import Access
from symgraph.compiler.ir.statements import MapStatement
from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.values import Type, Value
from symgraph.compiler.schedule.nesting import LoopNest


def emit_map(nest: LoopNest, statement: MapStatement, vector_bytes: int) -> ExpressionEmitter:
    emitter, source, target = ExpressionEmitter(nest), statement.value, statement.target
    assert isinstance(source, Access)
    function, width = emitter.function, vector_bytes // source.dtype.itemsize
    # It stays 0 while every result is finite, and then becomes NaN.
    witness = Variable(function.constant(0, Type.of(source.dtype, width)))

    def body(lanes: Lanes) -> None:
        known, checks = Known(), list[Value]()
        for place, terms in statement.terms.items():
            moved = ((source._replace(offset=source.offset + at), factor) for at, factor in terms)
            loaded = [(emitter.value(access, lanes, known), factor) for access, factor in moved]
            total = (
                _sum(loaded) if terms else function.constant(0, Type.of(source.dtype, lanes.width))
            )
            emitter.store(target._replace(offset=target.offset + place), total, lanes, known)
            checks += [total] * statement.is_checked
        if checks:  # a sum that overflows only sends finite work to NumPy
            witness.set(
                _sum([(total, 1) for total in checks]).splat(width).multiply_add(0, witness.get())
            )

    with ExitStack() as loops:
        for size in nest.shape[:-1]:
            emitter.indices.append(loops.enter_context(function.loop(0, emitter.size(size))))
        if source.indirect is not None and emitter.level(source.indirect) < emitter.innermost:
            emitter.value(source.indirect, None, emitter.scalars)
        length = emitter.size(nest.shape[-1])
        whole = length & -width
        if not isinstance(whole, int) or whole:
            with function.loop(0, whole, width) as index:
                body(Lanes(index, width, width))
        if not isinstance(length, int):
            with function.loop(whole, length) as index:
                body(Lanes(index, 1, 1))
        elif length % width:
            body(Lanes(function.integer(whole), width, length % width))
    if statement.is_checked:
        emitter.fail_if(witness.get().neq(0).any())
    return emitter


def _sum(terms: list[tuple[Value, float]]) -> Value:
    """Added in pairs, which neighbouring sums then often share."""
    while len(terms) > 1:
        sums = [*map(_pair, terms[::2], terms[1::2])]
        terms = sums + terms[2 * len(sums) :]
    [(total, factor)] = terms
    return total if factor == 1 else total * factor


def _pair(first: tuple[Value, float], second: tuple[Value, float]) -> tuple[Value, float]:
    """Two terms as one. Factors are powers of two, so their ratio is exact."""
    (a, p), (b, q) = (first, second) if first[1] >= second[1] else (second, first)
    return a + b if p == q else a - b if p == -q else b.multiply_add(q / p, a), p
