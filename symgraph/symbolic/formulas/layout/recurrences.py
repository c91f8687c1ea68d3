"""Loops as recurrences and branches as cases, for text and LaTeX."""

from collections.abc import Sequence

from symgraph.symbolic.formulas.arranging.blocks import Block
from symgraph.symbolic.formulas.arranging.terms import Term
from symgraph.symbolic.formulas.layout.scopes import Line, Scope, indented


def _is_raised_symbol(term: Term) -> bool:
    """A symbol's power or inverse is as short to read as a name for it."""
    is_raised = term.kind == "power" or (term.kind, term.text) == ("call", "inv")
    return is_raised and all(child.kind in ("symbol", "number") for child in term.children)


class Recurrences(Scope):
    def _worth_defining(self, roots: Sequence[Term]) -> set[Term]:
        return {term for term in super()._worth_defining(roots) if not _is_raised_symbol(term)}

    def branch(self, block: Block) -> list[Line]:
        lines, outputs = super().branch(block), block.bodies(self.used)
        if len(lines) > 2 + 2 * len(outputs):  # Cases have no room for definitions of their own.
            return lines
        [condition] = block.read_once(self.used)
        return [
            self.line(name, self.terms.make("cases", chosen, condition, other))
            for name, (chosen, other), _, _ in outputs
        ]

    def loop(self, block: Block, index: Term, steps: Term) -> list[Line]:
        terms, carries = self.terms, block.live(self.used)
        inner, then = self.step(block, index)
        body = inner.before(*block.tests, *(s.values[0] for s in block.bodies(self.used)))
        for result, output in block.outputs.items():
            if result in self.used:
                body.append(inner.line(terms.picked(output.name, index), output.values[0]))
        body += [inner.line(self.row(carry, then), carry.update.values[0]) for carry in carries]
        if block.tests:
            head = terms.make("while", index, *block.tests, steps)
        else:
            head = terms.make("down" if block.is_reverse else "up", index, self.moved(steps, -1))
        first = steps if block.is_reverse else terms.number(0)
        starts = [self.line(self.row(carry, first), carry.initial) for carry in carries]
        return [*starts, (inner if block.tests else self).line(None, head), *indented(body)]
