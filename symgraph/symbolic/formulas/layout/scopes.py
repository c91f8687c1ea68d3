"""The lines of a formula or of a body: definitions, loops and branches, each before its uses."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from symgraph.symbolic.formulas.arranging.blocks import Block, Carry, Stored, walk
from symgraph.symbolic.formulas.arranging.control_flow import Simplifier
from symgraph.symbolic.formulas.arranging.terms import PUNCTUATION, REARRANGEMENTS, Term

LINE_WEIGHT = 28
"""How many symbols and operators a line holds. It also bounds the printers' recursion."""
_SHORT = (*REARRANGEMENTS, "negative", "numeric", "index", "next")


class Line(NamedTuple):
    """An equation or, without a left side, a statement such as the head of a loop."""

    left: Term | None
    right: Term
    names: Mapping[Term, Term]
    depth: int = 0


class Scope(ABC):
    """What a body computes stays in it, since a body may run many times or not at all."""

    def __init__(
        self, terms: Simplifier, roots: Sequence[Term], known: Mapping[Term, Term] | None = None
    ) -> None:
        self.terms, self.names = terms, dict(known or {})
        self.used = walk(roots, lambda term: () if term in self.names else term.children)
        own = (term for term in self.used if term in terms.blocks and term not in self.names)
        self.inputs: dict[Block, list[Term]] = {}
        for block in dict.fromkeys(map(terms.blocks.__getitem__, own)):
            # What a body captures counts twice, so that it gets a name and is computed outside.
            self.inputs[block] = block.read_once(self.used) + 2 * block.captured(self.used)
        inputs = (term for part in self.inputs.values() for term in part)
        self.defined = self._worth_defining([*roots, *inputs])

    def parts(self, term: Term) -> Sequence[Term]:
        """Those that are written where the term is."""
        return () if term in self.names or term in self.terms.blocks else term.children

    def _worth_defining(self, roots: Sequence[Term]) -> set[Term]:
        """Terms that are used twice, have several cases, or would make a line too long."""
        terms, used = self.terms, walk(roots, self.parts)
        ordered = [term for term in terms.made.values() if term in used and self.parts(term)]
        uses = Counter([*roots, *(child for term in ordered for child in term.children)])
        for term in reversed(ordered):  # A short term is written each time, and its operand too.
            if term.kind in _SHORT:
                uses[term.children[0]] += uses[term] - 1
        defined: set[Term] = set()
        weights = dict.fromkeys(used, 1)
        for term in ordered:
            parts = [p for p in term.children if self.parts(p) and p.kind not in PUNCTUATION]
            weight = 1 + sum(weights[child] for child in term.children)
            for part in sorted(parts, key=weights.__getitem__, reverse=True):
                if weight > LINE_WEIGHT and weights[part] > 3:
                    defined.add(part)
                    weight -= weights[part] - 1
                    weights[part] = 1
            is_shared = uses[term] > 1 and term.kind not in (*_SHORT, *PUNCTUATION)
            is_shared &= term.ndim > 0 or any(child.kind != "number" for child in term.children)
            if is_shared or term.kind == "by_mode" or terms.meanings.get(term) == "x_hat":
                defined.add(term)
                weight = 1
            weights[term] = 1 if term.kind in PUNCTUATION else weight
        return defined

    def name(self, term: Term) -> None:
        """Names a definition, or all the results of the block that has this one."""
        terms = self.terms
        if term not in terms.blocks:
            self.names[term] = terms.name_for(term)
            return
        block = terms.blocks[term]
        if block.steps and block.condition:
            self.names[block.steps] = terms.symbol(block.steps.text)
        self.names |= {result: output.name for result, output in block.outputs.items()}
        for carry in block.carries:
            end = block.steps if block.steps and not block.is_reverse else terms.number(0)
            self.names[carry.rows] = carry.update.name
            self.names[carry.last] = self.row(carry, end)

    def before(self, *roots: Term) -> list[Line]:
        """The lines that these need, and that are not written yet."""
        blocks, lines = self.terms.blocks, []

        def parts(term: Term) -> Sequence[Term]:
            is_new_block = term in blocks and term not in self.names
            return self.inputs[blocks[term]] if is_new_block else self.parts(term)

        needed = walk(roots, parts)
        for term in [term for term in self.terms.made.values() if term in needed]:
            if term not in self.names and (term in self.defined or term in blocks):
                self.name(term)
                lines += self.lines_of(term)
        return lines

    def line(self, left: Term | None, right: Term) -> Line:
        return Line(left, right, dict(self.names))

    def lines_of(self, term: Term) -> list[Line]:
        if (block := self.terms.blocks.get(term)) is None:
            return [self.line(self.names[term], term)]
        if block.index and block.steps:
            return self.loop(block, block.index, block.steps)
        return self.branch(block)

    def branch(self, block: Block) -> list[Line]:
        terms, outputs, lines = self.terms, block.bodies(self.used), []
        for case, head in enumerate([terms.make("if", *block.read_once(())), terms.make("else")]):
            values = [self.typed(output.values[case], output) for output in outputs]
            inner = type(self)(terms, values, self.names)
            body = inner.before(*values)
            body += map(inner.line, [output.name for output in outputs], values)
            lines += [self.line(None, head), *indented(body)]
        return lines

    def step(self, block: Block, index: Term) -> tuple[Self, Term]:
        """The scope of a loop's bodies, and the row in which a step puts its carries."""
        now, then = (index, self.terms.make("next", index))[:: -1 if block.is_reverse else 1]
        states = {carry.state: self.row(carry, now) for carry in block.live(self.used)}
        roots = [*block.tests, *(stored.values[0] for stored in block.bodies(self.used))]
        return type(self)(self.terms, roots, self.names | states), then

    def row(self, carry: Carry, which: Term) -> Term:
        return self.terms.picked(carry.update.name, which)

    def typed(self, value: Term, stored: Stored) -> Term:
        return value

    def moved(self, count: Term, by: int) -> Term:
        if count.kind == "number":
            return self.terms.number(int(count.text) + by)
        return self.terms.add(count, self.terms.number(by))

    @abstractmethod
    def loop(self, block: Block, index: Term, steps: Term) -> list[Line]: ...


def indented(lines: Sequence[Line]) -> list[Line]:
    return [line._replace(depth=line.depth + 1) for line in lines]
