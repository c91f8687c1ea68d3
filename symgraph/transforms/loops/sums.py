"""Carries that only add up products or sums, as the gradients of a weight and a bias do."""

import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from symgraph.core.program import Instruction, Numbers, Program
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.arithmetic import Add, Multiply
from symgraph.ops.primitives.products import Contract, MatMul, product_labels
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.views import Reshape, reshape
from symgraph.transforms.cost import elements


class Product(NamedTuple):
    instruction: Instruction
    labels: tuple[str, ...]
    """A letter for each axis of the two factors and of the result."""

    def summed(self, left: SDVariable, right: SDVariable) -> SDVariable:
        """Its sum over all steps, from the stacked factors. Axes of size 1 are left out."""
        step = next(c for c in string.ascii_letters if c not in "".join(self.labels))
        factors, labels = [], []
        for x, own in zip((left, right), self.labels, strict=False):
            long = {c: size for c, size in zip(own, x.shape[1:], strict=True) if size != 1}
            factors.append(reshape(x, (x.shape[0], *long.values())))
            labels.append(step + "".join(long))
        result = "".join(c for c in self.labels[2] if c in "".join(labels))
        with left.graph.deriving(self.instruction.op.origin):
            total = Contract.of(factors[0], factors[1], labels[0], labels[1], result)
            return reshape(total, self.instruction.op.output.shape)


class Total(NamedTuple):
    instruction: Instruction
    shape: Shape

    def summed(self, x: SDVariable) -> SDVariable:
        """Its sum over all steps, from its stacked input."""
        op = self.instruction.op
        assert isinstance(op, Sum)
        with x.graph.deriving(op.origin):
            return reshape(Sum.of(x, [0, *(axis + 1 for axis in op.axes)]), self.shape)


Term = Product | Total


def sums_of_terms(body: Program, carries: Sequence[int], stacked: Numbers) -> dict[int, list[Term]]:
    """By position, the carries that each step only adds terms to, which nothing else reads.

    A sum counts only if its input is kept for all steps anyway: it is `stacked`, or a factor.
    """
    sums = _sums(body, carries)
    products = (term for terms in sums.values() for term in terms if isinstance(term, Product))
    kept = {*stacked, *(number for product in products for number in product.instruction.inputs)}
    return {
        position: terms
        for position, terms in sums.items()
        if all(kept.issuperset(term.instruction.inputs) for term in terms)
    }


def _sums(body: Program, carries: Iterable[int]) -> dict[int, list[Term]]:
    producers = {item.outputs[0]: item for item in body.instructions}
    uses = Counter([*body.results, *(n for item in body.instructions for n in item.inputs)])

    def as_total(item: Instruction) -> Total | None:
        if type(item.op) is Reshape and uses[item.inputs[0]] == 1:
            inner = producers.get(item.inputs[0], item)
        else:
            inner = item
        return Total(inner, body.shapes[item.outputs[0]]) if type(inner.op) is Sum else None

    def terms(position: int) -> list[Term]:
        carry, waiting, found = body.parameters[position], [body.results[position]], list[Term]()
        has_carry = False
        while waiting:
            number = waiting.pop()
            item = producers.get(number)
            if uses[number] > 1 or body.types([number]) != body.types([carry]):
                return []
            if number == carry:
                has_carry = True
            elif item and type(item.op) is Add:
                waiting += item.inputs
            elif item and (total := as_total(item)):
                found.append(total)
            elif item and (product := _as_product(item, body)):
                found.append(product)
            else:
                return []
        return found if has_carry else []

    return {position: found for position in carries if (found := terms(position))}


def _as_product(instruction: Instruction, body: Program) -> Product | None:
    op, inputs, outputs = instruction
    shapes = [body.shapes[number] for number in (*inputs, *outputs)]
    if isinstance(op, MatMul | Contract):
        labels = product_labels(op)
    elif type(op) is Multiply and max(map(elements, shapes[:2])) < elements(shapes[2]):
        labels = tuple(string.ascii_letters[: len(shape)][::-1] for shape in shapes)  # an outer one
    else:
        return None
    known: dict[str, Extent] = {}
    for shape, own in zip(shapes, labels, strict=True):
        for letter, size in zip(own, shape, strict=True):
            if size != 1 and known.setdefault(letter, size) != size:
                return None  # only a run tells which of them broadcasts
    return Product(instruction, labels)
