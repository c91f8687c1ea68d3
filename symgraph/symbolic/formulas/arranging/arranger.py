"""From index notation to terms, in the shortest of the forms that `rewriting` offers."""

from collections.abc import Hashable
from functools import reduce

from symgraph.core.sizes import Shape
from symgraph.symbolic.formulas.algebra.arithmetic import OPPOSITES, Algebra
from symgraph.symbolic.formulas.algebra.polynomials import (
    Atom,
    Exponent,
    Polynomial,
    Tensor,
    atoms_of,
    free_sizes,
    summed_sizes,
)
from symgraph.symbolic.formulas.algebra.rewriting import STAGE, Rewriter
from symgraph.symbolic.formulas.arranging.bounds import unclamped
from symgraph.symbolic.formulas.arranging.contraction import Contraction, Part, aligned
from symgraph.symbolic.formulas.arranging.notation import Notation
from symgraph.symbolic.formulas.arranging.terms import PUNCTUATION, Term, reachable
from symgraph.symbolic.formulas.reading.calls import Call

_NOTATIONS = {"abs", "floor", "ceil", "where", "by_mode", "or", "not", "power", *OPPOSITES}
_MEANINGS = {"softmax": "p", "sigmoid": "s", "relu": "h", "tanh": "h"}
_COSTS = {
    "transpose": 0.15,
    "new_axes": 0.3,
    "negative": 0.3,
    "eye": 2,
    "outer": 1.5,
    "einsum": 3,
    "numeric": 0,
}
_COSTS |= dict.fromkeys(PUNCTUATION, 0)


class Arranger:
    def __init__(self, algebra: Algebra, terms: Notation) -> None:
        self.algebra, self.terms = algebra, terms
        self.rewriter = Rewriter(algebra, self._cost)
        self.atoms: dict[Atom, Part] = {}
        self.written: dict[Hashable, Part] = {}

    def arrange(self, tensor: Tensor) -> Term:
        found = dict.fromkeys(atoms_of(tensor.polynomial))
        for atom in (stack := list(found)):
            inner = (a for argument in atom.arguments for a in atoms_of(argument))
            stack += (new := [a for a in dict.fromkeys(inner) if a not in found])
            found |= dict.fromkeys(new)
        # Writing the deep atoms first bounds the recursion.
        for atom in sorted(found):
            if atom.depth % STAGE == STAGE - 1:
                self._atom(atom)
        return self._exact(*tensor)

    def _exact(self, polynomial: Polynomial, shape: Shape) -> Term:
        """A term of this very shape."""
        terms, part, axes = self.terms, self._shortest(polynomial), range(len(shape))
        missing = [axis for axis in axes if axis not in part.indices]
        if not missing or (part.indices and all(shape[axis] == 1 for axis in missing)):
            return aligned(terms, part, axes, is_exact=True)
        size = terms.value(shape if len(shape) > 1 else shape[0])
        if not polynomial:
            return terms.make("zeros", size, ndim=len(shape))
        is_boolean = part.term.is_boolean
        kind = "trues" if is_boolean else "ones"
        filled = terms.make(kind, size, ndim=len(shape), is_boolean=is_boolean)
        if part.term is terms.number(-1):
            return terms.negative(filled)
        return terms.multiply(aligned(terms, part, axes), filled)

    def _shortest(self, polynomial: Polynomial) -> Part:
        return self._written(self.rewriter.shortest(polynomial))

    def _cost(self, polynomial: Polynomial) -> float:
        """About the number of operations. Tensors of higher rank count for more."""
        terms = reachable([self._written(polynomial).term])
        return sum(_COSTS.get(t.kind, 1) + 0.05 * t.ndim**2 for t in terms if t.children)

    def _written(self, polynomial: Polynomial) -> Part:
        """The polynomial as it stands. A matrix is turned whichever way needs fewer transposes."""
        identity = tuple(polynomial.items())
        if identity not in self.written:
            ordered = sorted(polynomial.items(), key=lambda item: (item[1] < 0, not item[0]))
            signed = []
            for monomial, scale in ordered:
                parts = [self._factor(*factor) for factor in monomial]
                contraction = Contraction(self.terms, parts, summed_sizes(monomial), abs(scale))
                signed.append((contraction.result(), scale < 0))
            indices = tuple(free_sizes(polynomial))
            part = Part(self._sum(signed, indices), indices)
            if len(indices) == 2 and _turns(part.term):
                swap = dict(zip(indices, indices[::-1], strict=True))
                self.written[identity] = part
                turned = self._written(self.algebra.renamed(polynomial, swap))
                if _turns(turned.term) < _turns(part.term):
                    part = Part(turned.term, tuple(swap[index] for index in turned.indices))
            self.written[identity] = part
        return self.written[identity]

    def _sum(self, signed: list[tuple[Part, bool]], indices: tuple[int, ...]) -> Term:
        terms = self.terms
        summands = [(aligned(terms, part, indices), is_negative) for part, is_negative in signed]
        summands_signed = [terms.negative(t) if is_negative else t for t, is_negative in summands]
        return reduce(terms.add, summands_signed) if summands else terms.number(0)

    def _factor(self, atom: Atom, indices: tuple[int, ...], exponent: Exponent) -> Part:
        term, axes, _ = self._atom(atom)
        return Part(term, tuple(indices[axis] for axis in axes), exponent)

    def _atom(self, atom: Atom) -> Part:
        if atom not in self.atoms:
            self.atoms[atom] = self._new_atom(atom)
        return self.atoms[atom]

    def _new_atom(self, atom: Atom) -> Part:
        terms, axes = self.terms, tuple(range(len(atom.shape)))
        match atom.kind:
            case "group" | "bracket":
                [inner] = atom.arguments
                part = self._written(inner) if atom.detail else self._shortest(inner)
                if atom.detail == "standardised":
                    terms.meanings[part.term] = "x_hat"
                if len(part.indices) == len(axes):
                    return part
                term = self._exact(inner, atom.shape)
            case "leaf":
                variable = terms.graph.variables[atom.detail]
                is_boolean = variable.dtype.kind == "b"
                symbol = terms.symbol(atom.detail, variable.ndim, is_boolean=is_boolean)
                term = self._squeezed(symbol, variable.shape)
            case "op":
                call = atom.detail
                if self._is_stack(call):
                    return Part(self._squeezed(self._stack(atom), call.shape), axes)
                inputs = list(map(self._exact, atom.arguments, call.input_shapes))
                if call.is_built_in and call.name in ("slice", "pad") and not terms.is_for_running:
                    call = unclamped(call, terms.least_sizes)
                if (whole := terms.of(call, inputs)) not in inputs:
                    terms.calls.setdefault(whole, call)
                term = self._squeezed(whole, call.shape)
            case "size":
                term = terms.value(atom.detail)
            case "number":
                term = terms.make("number", text=atom.detail)
            case "constant":
                multiple, has_pi, is_logarithm = atom.detail
                pi = terms.make("number", text="pi") if has_pi else terms.one
                term = terms.multiply(terms.number(multiple), pi)
                term = terms.call("log", term) if is_logarithm else term
            case "delta":
                term = terms.make("eye", terms.value(atom.shape[0]), ndim=2)
            case "arange":
                term = terms.call("arange", terms.value(atom.shape[0]), ndim=1)
            case "inverse":
                term = terms.call("inv", self._exact(atom.arguments[0], atom.shape))
            case "softmax" | "log_softmax":
                [axis] = free_sizes(atom.arguments[1])
                logits = terms.numeric(self._exact(atom.arguments[0], atom.shape))
                term = terms.call(atom.kind, logits, *terms.keywords(axis=axis)[: len(axes) - 1])
            case _:
                terms.elementwise.add(term := self._function(atom))
        if atom.kind in _MEANINGS:
            terms.meanings[term] = _MEANINGS[atom.kind]
        return Part(term, axes)

    def _is_stack(self, call: Call) -> bool:
        if self.terms.is_for_running or not call.is_built_in or call.name != "concat":
            return False
        return all(shape[dict(call.settings)["axis"]] == 1 for shape in call.input_shapes)

    def _stack(self, atom: Atom) -> Term:
        """Parts that have size 1 on the joined axis read better without that axis."""
        terms, shape, axis = self.terms, atom.detail.shape, dict(atom.detail.settings)["axis"]
        names = {old: old - 1 for old in range(axis + 1, len(shape))}
        own = (*shape[:axis], *shape[axis + 1 :])
        parts = (self._exact(self.algebra.renamed(part, names), own) for part in atom.arguments)
        arguments = *parts, *terms.keywords(axis=axis)[:axis]
        is_boolean = atom.detail.is_boolean
        return terms.make("call", *arguments, text="stack", ndim=len(shape), is_boolean=is_boolean)

    def _function(self, atom: Atom) -> Term:
        terms, axes = self.terms, range(len(atom.shape))
        parts = list(map(self._shortest, atom.arguments))
        operands = [aligned(terms, part, axes) for part in parts]
        if len({index for part in parts for index in part.indices}) < len(axes):
            operands[0] = self._exact(atom.arguments[0], atom.shape)
        if atom.kind in _NOTATIONS:
            is_boolean = atom.kind == "where" and all(operand.is_boolean for operand in operands)
            return terms.make(atom.kind, *operands, is_boolean=is_boolean)
        arguments = *map(terms.numeric, operands), *terms.keywords(**dict(atom.detail or ()))
        name = "digamma" if (atom.kind, atom.detail) == ("polygamma", None) else atom.kind
        return terms.make("call", *arguments, text=name, is_boolean=atom.is_indicator)

    def _squeezed(self, term: Term, shape: Shape) -> Term:
        """Without its axes of size 1, which atoms do not have."""
        return self.terms.without_axes(term, [bool(size == 1) for size in shape])


def _turns(term: Term) -> int:
    """How many transposes a sum or product holds. Those inside a lone function do not count."""
    if term.kind not in ("add", "subtract", "multiply", "divide", "negative", "matmul"):
        return term.kind == "transpose"
    return sum(near.kind == "transpose" for near in reachable([term]))
