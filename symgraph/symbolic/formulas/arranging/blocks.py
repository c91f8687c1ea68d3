"""What a formula knows of a loop or a branch.

Each output is a term of the kind `result`. Its children are the terms outside the block that it
needs, so whatever walks a formula finds them, and never enters a body.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from symgraph.symbolic.formulas.arranging.terms import Term


class Stored(NamedTuple):
    """A value that a body computes. `shape` is that of its rows, if a loop keeps them all."""

    name: Term
    values: tuple[Term, ...]
    """One for a loop, and one for each case of a branch."""
    dtype: str
    shape: tuple[Term, ...] = ()


class Carry(NamedTuple):
    update: Stored
    initial: Term
    state: Term
    """Stands in the body for the value that a step receives."""
    rows: Term
    """The result that has a row for the initial value, and one for each step."""
    last: Term


@dataclass(eq=False)
class Block:
    """A branch has no `index`. Of the loops, only a while loop has a `condition`."""

    condition: Term | None = None
    index: Term | None = None
    steps: Term | None = None
    is_reverse: bool = False
    carries: list[Carry] = field(default_factory=list)
    outputs: dict[Term, Stored] = field(default_factory=dict)
    """The results of a branch, or those that a loop stacks."""
    outer: set[Term] = field(default_factory=set)
    """The terms that its bodies read from outside."""

    @property
    def tests(self) -> list[Term]:
        """The condition, if each step computes it."""
        return [self.condition] if self.condition and self.index else []

    def live(self, results: Container[Term]) -> list[Carry]:
        """The carries that these results need."""
        roots = [v for term, out in self.outputs.items() if term in results for v in out.values]
        roots += self.tests
        roots += [c.state for c in self.carries if c.rows in results or c.last in results]
        updates = {carry.state: carry.update.values for carry in self.carries}
        found = walk(roots, lambda t: () if t in self.outer else updates.get(t, t.children))
        return [carry for carry in self.carries if carry.state in found]

    def bodies(self, results: Container[Term]) -> list[Stored]:
        own = [output for term, output in self.outputs.items() if term in results]
        return own + [carry.update for carry in self.live(results)]

    def read_once(self, results: Container[Term]) -> list[Term]:
        if self.index is None:
            return [self.condition] if self.condition else []
        steps = [self.steps] if self.steps and not self.condition else []
        return steps + [carry.initial for carry in self.live(results)]

    def captured(self, results: Container[Term]) -> list[Term]:
        roots = [t for stored in self.bodies(results) for t in (*stored.values, *stored.shape)]
        roots += self.tests
        found = walk(roots, lambda term: () if term in self.outer else term.children)
        return [term for term in found if term in self.outer]


def walk(roots: Iterable[Term], parts: Callable[[Term], Iterable[Term]]) -> dict[Term, None]:
    found = dict.fromkeys(roots)
    for term in (queue := list(found)):
        queue += (new := [part for part in dict.fromkeys(parts(term)) if part not in found])
        found |= dict.fromkeys(new)
    return found
