"""From variables and bodies to simplified terms. Loops and branches become blocks."""

from collections.abc import Container, Sequence
from fractions import Fraction
from typing import Any

from symgraph.core.control_flow import ControlFlow
from symgraph.core.graph import Graph
from symgraph.core.program import Program
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.core.variable import SDVariable
from symgraph.ops.control_flow import IfCond, Scan, While
from symgraph.symbolic.formulas.algebra.arithmetic import Algebra
from symgraph.symbolic.formulas.algebra.polynomials import Tensor, constant
from symgraph.symbolic.formulas.arranging.arranger import Arranger
from symgraph.symbolic.formulas.arranging.blocks import Block, Carry, Stored
from symgraph.symbolic.formulas.arranging.notation import Notation
from symgraph.symbolic.formulas.arranging.terms import Term
from symgraph.symbolic.formulas.reading.calls import Call
from symgraph.symbolic.formulas.reading.lowering import Lowering
from symgraph.symbolic.formulas.reading.reader import Reader

_FILLS = {"zeros": 0, "ones": 1}


class Simplifier(Notation):
    """The terms of one formula. Each body is simplified apart, with its inputs left whole."""

    def __init__(self, graph: Graph, *, is_for_running: bool = False) -> None:
        super().__init__(graph, is_for_running=is_for_running)
        self.has_modes = self.is_cut = False
        self.assumptions: dict[Term, None] = {}
        self.blocks: dict[Term, Block] = {}
        """The loop or branch of each result."""
        self._outputs: dict[tuple[ControlFlow, tuple[Term, ...], int], list[Term]] = {}
        self._indices: dict[int, Term] = {}
        """Loops at the same depth count with the same letter."""
        self._open_bodies: list[Program] = []
        blank = self.make("word")
        self._all_but_last = self.make("span", blank, self.number(-1))
        self._all_but_first = self.make("span", self.one, blank)

    def simplified(self, variable: SDVariable, symbols: Container[SDVariable] = ()) -> Term:
        lowering = Lowering(self.graph, Algebra(), is_for_running=self.is_for_running)
        reader = Reader(variable, lowering, symbols)
        tensor = reader.tensor()
        self.is_cut |= reader.is_cut
        return self._arranged(lowering, [tensor])[0]

    def _arranged(self, lowering: Lowering, tensors: Sequence[Tensor]) -> list[Term]:
        arranger = Arranger(lowering.algebra, self)
        # Blocks come first and in order, because later terms may need the sizes that they find.
        for tensor in lowering.blocks:
            arranger.arrange(tensor)
        arranged = [*map(arranger.arrange, tensors)]
        for pair in lowering.equal_sizes:
            self.assumptions[self.make("equal", *map(self.value, pair))] = None
        self.has_modes |= lowering.has_modes
        return arranged

    def of(self, call: Call, inputs: Sequence[Term]) -> Term:
        settings = dict(call.settings)
        if call.is_built_in and call.name == "given":
            term: Term = settings["term"]
            return term
        if not isinstance(op := settings.get("op"), ControlFlow):
            return super().of(call, inputs)
        if (identity := (op, tuple(inputs), len(self._open_bodies))) not in self._outputs:
            build = self._branch if isinstance(op, IfCond) else self._loop
            self._outputs[identity] = build(op, inputs, settings["shapes"])
        return self._outputs[identity][call.output or 0]

    def _finder(self, size: Size) -> SDVariable | None:
        """The output of a while loop or a branch that tells this size, outside all bodies."""
        source = None if size.function else self.graph.sizes.sources.get(size.text)
        return source if source is not None and isinstance(source.op, While | IfCond) else None

    def _size(self, atom: Size) -> Term:
        if atom not in self.sizes and (source := self._finder(atom)) is not None:
            # A formula may need the number of a loop's steps, though none of its values.
            bodies, self._open_bodies = self._open_bodies, []
            self.simplified(source)
            self._open_bodies = bodies
        return super()._size(atom)

    def _body(self, body: Program, arguments: Sequence[Term]) -> list[Term]:
        lowering = Lowering(self.graph, Algebra(), is_for_running=self.is_for_running)
        shapes = (lowering.shape(body.shapes[number]) for number in body.parameters)
        given = [_given(lowering, *pair) for pair in zip(arguments, shapes, strict=True)]
        self._open_bodies.append(body)
        results = self._arranged(lowering, lowering.evaluated(body, given, is_ours=False))
        self._open_bodies.pop()
        for size, term in list(self.sizes.items()):
            if size.text in body.found_sizes and term.kind != "size":
                del self.sizes[size]  # It means nothing outside the body.
        dtypes = (body.dtypes[number] for number in body.results)
        return [self._as(term, dtype.kind) for term, dtype in zip(results, dtypes, strict=True)]

    def _as(self, term: Term, kind: str) -> Term:
        """A name of a numeric dtype must not hold booleans, which NumPy adds differently."""
        return term if kind == "b" else self.numeric(term)

    def _branch(self, op: Any, inputs: Sequence[Term], shapes: Sequence[Shape]) -> list[Term]:
        predicate, *captures = inputs
        cases = [self._body(body, captures) for body in op.bodies]
        block = Block(condition=predicate, outer={*captures, *self.sizes.values()})
        for (dtype, shape), *values in zip(
            op.bodies[0].types(op.bodies[0].results), *cases, strict=True
        ):
            name = self._name("y", len(shape), dtype.kind)
            block.outputs[name] = Stored(name, tuple(values), dtype.name)
        results = [*map(self._finish(block).__getitem__, [o.name for o in block.outputs.values()])]
        for result, shape in zip(results, shapes, strict=True):
            for axis, size in enumerate(shape):
                self._found(size, self.call("size", result, self.number(axis), ndim=0))
        return results

    def _loop(self, op: Any, inputs: Sequence[Term], shapes: Sequence[Shape]) -> list[Term]:
        *tests, body = op.bodies
        count, is_reverse = op.carry_count, isinstance(op, Scan) and op.reverse
        if (depth := len(self._open_bodies)) not in self._indices:
            self._indices[depth] = self.symbol(self.names.take("tkji"[min(depth, 3)], first=0))
        index = self._indices[depth]
        types = body.types(body.results)
        names = [
            self._name("g" if is_reverse else "h", len(shape) + 1, dtype.kind)
            for dtype, shape in types[:count]
        ]
        states = [
            self.make("state", text=n.text, ndim=n.ndim - 1, is_boolean=n.is_boolean) for n in names
        ]
        captures = inputs[op.sequence_positions.stop :]
        elements = [self._element(inputs[position], index) for position in op.sequence_positions]
        arguments = [*states, *elements, *captures]
        block = Block(index=index, is_reverse=is_reverse)
        if tests:
            [block.condition] = self._body(tests[0], arguments)
            block.steps = self.symbol(self.names.take("n", first=0))
        else:
            block.steps = self.value(op.length)
        values = self._body(body, arguments)
        # Only code allocates rows.
        rows = [tuple(map(self.value, shape)) if self.is_for_running else () for _, shape in types]
        sequences = (element.children[0] for element in elements if element.children)
        block.outer = {*captures, *sequences, *self.sizes.values()}
        for p, (name, state) in enumerate(zip(names, states, strict=True)):
            update = Stored(name, (values[p],), types[p][0].name, rows[p])
            last = self.make("last", text=name.text, ndim=state.ndim, is_boolean=state.is_boolean)
            initial = self._as(inputs[p], types[p][0].kind)
            block.carries.append(Carry(update, initial, state, name, last))
        # A stacked value that is a carry, before or after the step, is some of that carry's rows.
        before, after = (self._all_but_last, self._all_but_first)[:: -1 if is_reverse else 1]
        views = {value: (name, after) for value, name in zip(values, names, strict=False)}
        views |= {state: (name, before) for state, name in zip(states, names, strict=True)}
        stacked = {}
        for p, (dtype, shape) in list(enumerate(types))[count:]:
            if values[p] not in views and values[p] not in stacked:
                name = stacked[values[p]] = self._name("y", len(shape) + 1, dtype.kind)
                block.outputs[name] = Stored(name, (values[p],), dtype.name, rows[p])
        results = self._finish(block)
        if tests:
            self._found(shapes[-1][0], block.steps)
        return [carry.last for carry in block.carries] + [
            results[stacked[value]]
            if value in stacked
            else self.picked(results[views[value][0]], views[value][1])
            for value in (*values[count:], *states)
        ]

    def _name(self, letter: str, ndim: int, kind: str) -> Term:
        return self.symbol(self.names.take(letter, first=0), ndim, is_boolean=kind == "b")

    def _finish(self, block: Block) -> dict[Term, Term]:
        """Puts results in the place of the names that stood for them, and returns each name's."""
        names = [*block.outputs, *(name for c in block.carries for name in (c.rows, c.last))]
        names += [block.steps] if block.steps and block.condition else []
        results = {}
        for name in names:
            needed = dict.fromkeys([*block.read_once({name}), *block.captured({name})])
            kind = "last" if name.kind == "last" else "result"
            results[name] = self.make(
                kind, *needed, text=name.text, ndim=name.ndim, is_boolean=name.is_boolean
            )
            self.blocks[results[name]] = block
        block.outputs = {results[name]: output for name, output in block.outputs.items()}
        block.carries = [
            c._replace(rows=results[c.rows], last=results[c.last]) for c in block.carries
        ]
        block.steps = block.steps and results.get(block.steps, block.steps)
        return results

    def _found(self, size: Extent, term: Term | None) -> None:
        """Notes the term for a size, if that size is one that a block of this scope finds."""
        if term and isinstance(size, Size) and not size.function:
            if self._open_bodies:
                is_found = size.text in self._open_bodies[-1].found_sizes
            else:
                is_found = self._finder(size) is not None
            if is_found:
                self.sizes.setdefault(size, term)

    def picked(self, rows: Term, which: Term) -> Term:
        ndim = rows.ndim - (which.kind != "span")
        return self.make("index", rows, self.make("list", which), ndim=ndim)

    def _element(self, sequence: Term, index: Term) -> Term:
        if sequence.kind in _FILLS:
            return self.number(_FILLS[sequence.kind])
        if sequence.kind == "index" and sequence.children[0] in self.blocks:
            rows, which = sequence.children
            if which.children == (self._all_but_last,):
                return self.picked(rows, index)
            if which.children == (self._all_but_first,):
                return self.picked(rows, self.make("next", index))
        return self.picked(sequence, index)


def _given(lowering: Lowering, term: Term, shape: Shape) -> Tensor:
    """A term from outside a body, as a tensor within it."""
    if term.kind in _FILLS:
        return Tensor(constant(_FILLS[term.kind]), shape)
    sign, digits = (-1, term.children[0]) if term.kind == "negative" else (1, term)
    if digits.kind == "number" and digits.text not in ("inf", "nan"):
        return Tensor(constant(sign * Fraction(digits.text)), shape)
    call = Call("given", (("term", term),), (), shape, None, term.is_boolean)
    return lowering.whole("op", shape, detail=call)
