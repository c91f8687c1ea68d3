"""Conditionals whose branches differ in rank, as PyTorch's `squeeze` of a dynamic axis does.

A variable has one rank, so only one of the two branches can be imported. Which one fits shows only
in the nodes that follow, so the model is imported again for each choice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from symgraph.core.errors import SymgraphError, UnsupportedOperationError
from symgraph.samediff import SameDiff

_MOST_ATTEMPTS = 64


@dataclass
class BranchChoices:
    """The branches that one attempt takes, in the order in which it meets the conditionals."""

    planned: Sequence[bool] = ()
    taken: list[bool] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def choose(self, refusal: str) -> bool:
        """Whether to take the first branch. `refusal` is the error if the choice stays open."""
        position = len(self.taken)
        self.taken.append(self.planned[position] if position < len(self.planned) else True)
        self.refusals.append(refusal)
        return self.taken[-1]


def with_fitting_branches(attempt: Callable[[BranchChoices], SameDiff]) -> SameDiff:
    """The result of the only choice of branches with which the import succeeds."""
    pending = [BranchChoices()]
    found: list[tuple[BranchChoices, SameDiff]] = []
    failures: list[tuple[int, SymgraphError]] = []
    for _ in range(_MOST_ATTEMPTS):
        choices = pending.pop()
        try:
            found.append((choices, attempt(choices)))
        except SymgraphError as error:
            failures.append((len(choices.taken), error))
        if len(found) > 1:
            pairs = zip(found[0][0].taken, choices.taken, choices.refusals, strict=False)
            raise UnsupportedOperationError(next(text for a, b, text in pairs if a != b))
        for position in range(len(choices.planned), len(choices.taken)):
            pending.append(BranchChoices([*choices.taken[:position], False]))
        if not pending:
            if found:
                return found[0][1]
            # The attempt that came furthest is the likeliest to have met the real fault.
            raise max(failures, key=lambda failure: failure[0])[1]
    raise UnsupportedOperationError(choices.refusals[0])
