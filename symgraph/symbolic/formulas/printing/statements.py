"""Loops and branches as Python's statements."""

from symgraph.symbolic.formulas.arranging.blocks import Block, Carry, Stored
from symgraph.symbolic.formulas.arranging.terms import Term, reachable
from symgraph.symbolic.formulas.layout.scopes import Line, Scope, indented


class Statements(Scope):
    def row(self, carry: Carry, which: Term) -> Term:
        """Only the latest value of a carry is kept, unless the others are needed."""
        return super().row(carry, which) if carry.rows in self.used else carry.update.name

    def typed(self, value: Term, stored: Stored) -> Term:
        """A constant would otherwise be one of Python's numbers, or of another dtype."""
        is_constant = all(term.kind not in ("symbol", "state") for term in reachable([value]))
        if not is_constant or (value.kind in ("zeros", "ones") and stored.dtype == "float64"):
            return value
        return self.terms.make("typed", value, self.terms.value(stored.dtype))

    def loop(self, block: Block, index: Term, steps: Term) -> list[Line]:
        terms, carries = self.terms, block.live(self.used)
        inner, then = self.step(block, index)
        test_lines = inner.before(*block.tests)
        body = inner.before(*(stored.values[0] for stored in block.bodies(self.used)))
        first = steps if block.is_reverse else terms.number(0)
        stacks: list[tuple[Stored, Term | None]] = [
            *((output, None) for result, output in block.outputs.items() if result in self.used),
            *((carry.update, carry.initial) for carry in carries if carry.rows in self.used),
        ]
        starts, ends = [], []
        for (name, (value,), dtype_name, row_shape), initial in stacks:
            shape = terms.make("tuple", self.moved(steps, 1) if initial else steps, *row_shape)
            dtype = terms.value(dtype_name)
            if block.tests:  # The number of rows is not known before the end.
                items = terms.make("list", *[initial] if initial else [])
                starts.append(self.line(name, terms.make("growing", items)))
                body.append(inner.line(None, terms.make("append", name, value)))
                ends.append(self.line(name, terms.make("stacked", name, dtype, shape)))
            else:
                starts.append(self.line(name, terms.make("empty", shape, dtype)))
                starts += [self.line(terms.picked(name, first), initial)] if initial else []
                body.append(inner.line(terms.picked(name, then if initial else index), value))
        if latest := [carry for carry in carries if carry.rows not in self.used]:
            starts += [self.line(c.update.name, self.typed(c.initial, c.update)) for c in latest]
            # They change at once and last, because every line reads the values of the last step.
            names = terms.make("list", *(carry.update.name for carry in latest))
            values = (self.typed(carry.update.values[0], carry.update) for carry in latest)
            body.append(inner.line(names, terms.make("list", *values)))
        if not block.tests:
            head = self.line(None, terms.make("down" if block.is_reverse else "up", index, steps))
            return [*starts, head, *indented(body)]
        head = inner.line(None, terms.make("while", *block.tests))
        if test_lines:
            body = [*test_lines, inner.line(None, terms.make("unless", *block.tests)), *body]
            head = self.line(None, terms.make("while", terms.value(True)))
        body.append(self.line(index, terms.make("next", index)))
        starts.append(self.line(index, first))
        return [*starts, head, *indented(body), self.line(self.names[steps], index), *ends]
