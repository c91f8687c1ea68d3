"""Sizes, shapes and conditions as JSON. A size is stored as its terms; no text is ever parsed."""

import ast
import graphlib
import math
from collections.abc import Iterable
from typing import Any, get_args, get_type_hints

from symgraph.core import sizes
from symgraph.core.shapes import MAXIMUM_RANK, Condition, SizeTable
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.storage import limits
from symgraph.storage.limits import expect, natural, pick, require_within

_RELATIONS = get_args(get_type_hints(Condition)["relation"])


class SizeBudget:
    """Bounds the work of multiplying sizes out, before any of it is done."""

    def __init__(self, unified: dict[str, Extent]) -> None:
        self._symbols: dict[str, tuple[int, int]] = {}
        self._measured: dict[Size, tuple[int, int]] = {}
        self._checked: set[Shape] = set()
        needs = {symbol: set(sizes.symbols(size)) for symbol, size in unified.items()}
        for symbol in graphlib.TopologicalSorter(needs).static_order():  # refuses a cycle
            if symbol in unified:
                self._symbols[symbol] = self.measure(unified[symbol])

    def measure(self, size: Extent) -> tuple[int, int]:
        """At most how many terms and atoms `size` has, once unified symbols are replaced."""
        for part in sizes.parts(size, self._measured):
            if part.is_symbol:
                terms, atoms = self._symbols.get(part.text, (1, 1))
            elif part.function:
                terms, atoms = 1, 1 + sum(self._measured[child][1] for child in part.children)
            else:
                terms = atoms = 0
                for monomial in part.terms:
                    factors = [self._measured[atom] for atom in monomial]
                    terms += (count := math.prod(own for own, _ in factors))
                    atoms += sum(count // own * inner for own, inner in factors)
            require_within(max(terms, atoms), limits.SIZE_PARTS, "the number of parts of a size")
            self._measured[part] = terms, atoms
        return (1, 0) if isinstance(size, int) else self._measured[size]

    def check(self, shape: Shape) -> Shape:
        if shape not in self._checked:
            require_within(len(shape), MAXIMUM_RANK, "the rank of a shape")
            known = math.prod(natural(size) or 1 for size in shape if isinstance(size, int))
            require_within(known, limits.ELEMENTS, "the number of elements of a shape")
            terms = math.prod(self.measure(size)[0] for size in shape)
            require_within(terms, limits.SIZE_PARTS, "the number of terms of a shape's product")
            self._checked.add(shape)
        return shape


class SizeWriter:
    def __init__(self, table: SizeTable) -> None:
        self._table, self._budget = table, SizeBudget(table.unified)
        self.symbols = {symbol: number for number, symbol in enumerate(table.sources)}
        self._numbers: dict[Size, int] = {}
        self._polynomials: list[Any] = []

    def extent(self, size: Extent) -> Any:
        if isinstance(size, int):
            return size
        if size not in self._numbers:
            self._budget.measure(size)
            self._numbers[size] = len(self._polynomials)
            self._polynomials.append(self._polynomial(size, 0))
        return [self._numbers[size]]

    def _polynomial(self, size: Extent, depth: int) -> Any:
        if isinstance(size, int):
            return size
        require_within(depth, limits.SIZE_DEPTH, "the nesting of a size")
        return [
            [factor, *[self._atom(atom, depth) for atom in monomial]]
            for monomial, factor in size.terms.items()
        ]

    def _atom(self, atom: Size, depth: int) -> Any:
        if not atom.function:
            return self.symbols[atom.text]
        return [atom.function, *[self._polynomial(size, depth + 1) for size in atom.operands]]

    def shape(self, shape: Shape) -> list[Any]:
        return [*map(self.extent, self._budget.check(shape))]

    def conditions(self, conditions: Iterable[Condition]) -> list[Any]:
        return [[self.extent(c.left), c.relation, self.extent(c.right), c.what] for c in conditions]

    def finish(self) -> dict[str, Any]:
        """The tables that the records so far refer to."""
        unified = self._table.unified.items()
        return {
            "symbols": [*map(_name_of, self.symbols)],
            "unified": [[self.symbols[symbol], self.extent(size)] for symbol, size in unified],
            "polynomials": self._polynomials,
        }


def _name_of(symbol: str) -> str | None:
    """The name that the user gave; a symbol's text quotes one that is no identifier."""
    if symbol.startswith("?"):
        return None
    return symbol if symbol.isidentifier() else str(ast.literal_eval(symbol))


class SizeReader:
    """Fills an empty size table, and reads the records that refer to it."""

    def __init__(self, record: dict[str, Any], table: SizeTable) -> None:
        self.symbols = [
            (sizes.anonymous(number) if name is None else sizes.named(expect(name, str))).text
            for number, name in enumerate(expect(record["symbols"], list), 1)
        ]
        table.sources.update(dict.fromkeys(self.symbols))
        if len(table.sources) < len(self.symbols):
            raise ValueError("two sizes have one name")
        self._excess = 0
        self._sizes = [self._polynomial(item, 0) for item in expect(record["polynomials"], list)]
        for number, size in expect(record["unified"], list):
            table.unified[self.symbols[natural(number)]] = self.extent(size)
        self._budget = SizeBudget(table.unified)
        for size in self._sizes:
            self._budget.measure(size)
        for size in table.unified.values():
            self._budget.check((size,))

    def _polynomial(self, record: Any, depth: int) -> Extent:
        if type(record) is int:
            return record
        require_within(depth, limits.SIZE_DEPTH, "the nesting of a size")
        terms = []
        for factor, *atoms in expect(record, list):
            require_within(len(atoms), limits.SIZE_PARTS, "the number of parts of a size")
            factors = [self._atom(atom, depth) for atom in atoms]
            # An atom may simplify to a sum. A file has one allowance for multiplying those out.
            self._excess += math.prod(len(sizes.terms_of(size)) or 1 for size in factors) - 32
            require_within(self._excess, limits.SIZE_PARTS, "the number of parts of a size")
            terms.append(sizes.product([expect(factor, int), *factors]))
        return sizes.total(terms)

    def _atom(self, record: Any, depth: int) -> Extent:
        if type(record) is int:
            return sizes.symbol(self.symbols[natural(record)])
        function, *operands = expect(record, list)
        is_variadic = function == "broadcast" and len(operands) > 2
        if function not in sizes.FUNCTIONS or not (len(operands) == 2 or is_variadic):
            raise ValueError("a size has an unknown function")
        return sizes.FUNCTIONS[function](*[self._polynomial(size, depth + 1) for size in operands])

    def extent(self, record: Any) -> Extent:
        if type(record) is int:
            return record
        [size] = pick(self._sizes, record)
        return size

    def shape(self, record: Any) -> Shape:
        return self._budget.check(tuple(map(self.extent, expect(record, list))))

    def conditions(self, record: Any) -> tuple[Condition, ...]:
        return tuple(self._condition(*item) for item in expect(record, list))

    def _condition(self, left: Any, relation: Any, right: Any, what: Any) -> Condition:
        if relation not in _RELATIONS:
            raise ValueError("a condition has an unknown relation")
        return Condition(self.extent(left), relation, self.extent(right), expect(what, str))
