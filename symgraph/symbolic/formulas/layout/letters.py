"""The indices of one line of a formula: their ranges, and which letter each one gets."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count

from symgraph.core.sizes import Extent
from symgraph.symbolic.formulas.arranging.notation import Notation
from symgraph.symbolic.formulas.arranging.terms import Term

BATCH, CHANNEL, OUTPUT, POSITION, KERNEL = "bna", "cdo", "ocd", "ijpqrs", "uvrs"
COLUMN = "j"
_PLAIN = "ijklmpqrsuvacdefgh"


class Letters:
    """An index is a term of the kind `letter`, which is named when its line is complete."""

    def __init__(self, terms: Notation) -> None:
        self.terms, self.zero = terms, terms.number(0)
        self.scope: list[Term] = []
        self.rivals: dict[Term, tuple[Term, ...]] = {}
        """For each index, those that were in scope when it was made."""
        self.extents: dict[Term, Term | None] = {}
        """The range of each index that is used, or None if it is not known."""
        self.roles: dict[Term, str] = {}
        """The customary letters for an index."""
        self.addressed: dict[Term, set[Term | None]] = {}
        """The sizes of the axes that an index runs along by itself."""

    @contextmanager
    def bound(self, extents: Sequence[Extent | None]) -> Iterator[list[Term]]:
        """New indices. One whose range is 1 is the number 0."""
        outer, indices = len(self.scope), []
        for extent in extents:
            index = self.zero
            if extent != 1:
                index = self.terms.make("letter", text=str(len(self.terms.made)))
                self.rivals[index] = tuple(self.scope)
                self.scope.append(index)
            if extent is not None:
                self.spans(index, self.terms.value(extent))
            indices.append(index)
        yield indices
        del self.scope[outer:]

    def spans(self, index: Term, extent: Term | None) -> None:
        """The outermost range counts, since a slice is narrower than the array under it."""
        if index.kind == "letter" and self.extents.get(index) is None:
            self.extents[index] = extent

    def addresses(self, index: Term, extent: Term | None) -> None:
        self.spans(index, extent)
        self.addressed.setdefault(index, set()).add(extent)

    def suggest(self, indices: Sequence[Term], roles: Sequence[str]) -> None:
        for index, role in zip(indices, roles, strict=True):
            if role:
                self.roles.setdefault(index, role)

    def with_limit(self, index: Term) -> Term:
        """`i < 3`, unless the arrays that the index runs along already tell its range."""
        extent = self.extents.get(index)
        if extent is None or self.addressed.get(index, set()) - {None} == {extent}:
            return index
        return self.terms.make("less", index, extent)

    def names(self, taken: Collection[str]) -> dict[Term, Term]:
        chosen: dict[Term, str] = {}
        for index, rivals in self.rivals.items():
            if self.roles.get(index) == POSITION:  # Its customary letters must stay free.
                self.suggest(rivals, [OUTPUT] * len(rivals))
        for index, rivals in self.rivals.items():
            used = {*taken, *(chosen[rival] for rival in rivals)}
            options = chain(self.roles.get(index, ""), _PLAIN, (f"i{n}" for n in count(1)))
            chosen[index] = next(letter for letter in options if letter not in used)
        return {index: self.terms.symbol(letter) for index, letter in chosen.items()}
