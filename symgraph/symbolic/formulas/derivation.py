"""The chain rule step by step: a line for each named variable between a loss and a weight."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from symgraph.core.errors import GraphError
from symgraph.core.names import has_given_name
from symgraph.core.tracing import define, trace
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.random import Dropout
from symgraph.ops.primitives.views import StopGradient, full_like
from symgraph.symbolic.formulas.arranging.names import FreshNames
from symgraph.symbolic.formulas.arranging.terms import Term, reachable
from symgraph.symbolic.formulas.layout.lines import Formula, lay_out
from symgraph.symbolic.formulas.printing.latex import LatexPrinter
from symgraph.symbolic.formulas.printing.text import TextPrinter
from symgraph.transforms.autodiff.gradients import gradients

MAXIMUM_STEPS = 40


@dataclass(frozen=True, repr=False)
class Derivation:
    """What `sd.derivation` returns. It displays in a notebook, and `str` gives plain text."""

    steps: Sequence[Formula]
    left_out: int
    """How many steps before the last are not shown."""

    def __str__(self) -> str:
        return "\n".join(self._with_gap([*map(TextPrinter().formula, self.steps)], "({})"))

    __repr__ = __str__

    def to_latex(self) -> str:
        """The steps in LaTeX, without dollar signs."""
        lines = self._with_gap([*map(LatexPrinter().formula, self.steps)], r"\text{{({})}}")
        return "\\begin{aligned}\n& " + " \\\\[1ex]\n& ".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.to_latex()}$"

    def _with_gap(self, lines: list[str], pattern: str) -> list[str]:
        gap = [pattern.format(f"{self.left_out} more steps")] if self.left_out else []
        return [*lines[:-1], *gap, lines[-1]]


def derive(weight: SDVariable, losses: Sequence[SDVariable]) -> Derivation:
    """Works on a copy of the graph, in which no gradient passes a named variable."""
    if weight.op and not has_given_name(weight):
        raise GraphError(f"a derivation ends at a leaf or a named variable: name {weight.name!r}")
    weight, losses = deepcopy((weight, losses))
    graph, (program, variables, _) = weight.graph, trace(losses, [weight])
    fresh, copies = FreshNames(graph), {n: variables[n] for n in program.parameters}
    # For each value that depends on the weight, the nearest named variables that it comes from.
    sources: dict[int, set[str]] = {0: {weight.name}}
    stops = {weight.name: weight}
    users: dict[str, list[SDVariable]] = {weight.name: []}
    seeds: dict[SDVariable, SDVariable | None] = {}
    for instruction in program.instructions:
        inputs = [copies[n] for n in instruction.inputs]
        if isinstance(instruction.op, Dropout):
            # As a factor, the mask reads as `dropout(ones)`, not as a comparison of random bits.
            [mask] = define(graph, program, instruction, [full_like(inputs[0], 1), inputs[1]])
            outputs = [inputs[0] * StopGradient.of(mask)]
        else:
            outputs = list(define(graph, program, instruction, inputs))
        origins = set[str]().union(*(sources.get(n, ()) for n in instruction.inputs))
        for number, output in zip(instruction.outputs, outputs, strict=True):
            original, name = variables[number], variables[number].name
            copies[number], sources[number] = output, origins
            is_loss = number in program.results
            if is_named := has_given_name(original):
                original.name, output.name = fresh.take("original", first=number), name
            if origins and output.dtype.kind == "f" and (is_loss or is_named):
                for origin in origins:
                    users[origin].append(output)
                seeds[output] = None
                if not is_loss:
                    seed_name = fresh.take("seed", first=number)
                    seeds[output] = weight.sd.placeholder(seed_name, output.shape, output.dtype)
                    stops[name] = copies[number] = StopGradient.of(output)
                    sources[number], users[name] = {name}, []
    if not users[weight.name]:
        raise GraphError(f"the loss does not depend on {weight.name!r}")
    shown = {seed.name: output.name for output, seed in seeds.items() if seed is not None}
    names = [name for name in reversed(stops) if users[name]]
    steps = []
    for name in [*names[:-1][: MAXIMUM_STEPS - 1], names[-1]]:
        [slope] = gradients(graph, [stops[name]], users[name], [seeds[u] for u in users[name]])
        steps.append(_with_gradient_symbols(lay_out(slope), name, shown))
    return Derivation(steps, len(names) - len(steps))


def _with_gradient_symbols(formula: Formula, name: str, seeds: dict[str, str]) -> Formula:
    def gradient(of: str, ndim: int) -> Term:
        return Term("gradient", "", (Term("symbol", of, (), ndim, False),), ndim, False)

    body = formula.main.right
    symbols = (t for t in reachable([body]) if t.kind == "symbol" and t.text in seeds)
    names = {term: gradient(seeds[term.text], term.ndim) for term in symbols}
    lines = formula.main._replace(left=gradient(name, body.ndim)), *formula.definitions
    main, *definitions = (line._replace(names={**line.names, **names}) for line in lines)
    return formula._replace(main=main, definitions=definitions)
