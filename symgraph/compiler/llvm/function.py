"""One LLVM function under construction, with structured loops and branches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from symgraph.compiler.llvm.values import INT64, POINTER, Type, Value, literal


class Variable:
    """A mutable local. LLVM turns it into registers."""

    def __init__(self, initial: Value) -> None:
        self.type = initial.type
        self.address = initial.function.allocate(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self.address.load(self.type)

    def set(self, value: Value) -> None:
        self.address.store(value)


class IRFunction:
    """Collects instructions as text. It is named only when defined, so bodies can be compared."""

    def __init__(self, parameters: Sequence[Type], result: Type | None = None) -> None:
        self.parameters = [Value(self, kind, f"%p{i}") for i, kind in enumerate(parameters)]
        self.result = result
        self.declarations: dict[str, str] = {}
        self._allocations: list[str] = []
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._count = 0

    @property
    def length(self) -> int:
        """In lines, which roughly tells how long it takes to compile."""
        return len(self._lines)

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def write(self, instruction: str) -> None:
        self._lines.append(instruction)

    def assign(self, of_type: Type, instruction: str) -> Value:
        name = self._fresh("%v")
        self._lines.append(f"{name} = {instruction}")
        return Value(self, of_type, name)

    def constant(self, number: float, of_type: Type = INT64) -> Value:
        return Value(self, of_type, literal(number, of_type))

    def integer(self, number: Value | int) -> Value:
        return number if isinstance(number, Value) else self.constant(number)

    def vector(self, scalars: Sequence[Value]) -> Value:
        if len(scalars) == 1:
            return scalars[0]
        result = Value(self, scalars[0].type.with_lanes(len(scalars)), "poison")
        for lane, scalar in enumerate(scalars):
            result = self.assign(result.type, f"insertelement {result}, {scalar}, i32 {lane}")
        return result

    def allocate(self, of_type: Type, count: int = 1) -> Value:
        """Stack memory that lives as long as the call."""
        name = self._fresh("%v")
        self._allocations.append(f"{name} = alloca {of_type}, i32 {count}, align 64")
        return Value(self, POINTER, name)

    def call(self, callee: str | Value, result: Type | None, *operands: Value | int) -> Value:
        """Call a function pointer, or by name an intrinsic or a function of the same module."""
        returned, arguments = result or "void", [*map(self.integer, operands)]
        if isinstance(callee, str):
            types = ", ".join(str(argument.type) for argument in arguments)
            self.declarations[callee] = f"declare {returned} @{callee}({types})"
        target = f"@{callee}" if isinstance(callee, str) else callee.text
        instruction = f"call {returned} {target}({', '.join(map(str, arguments))})"
        if result is not None:
            return self.assign(result, instruction)
        self.write(instruction)
        return Value(self, INT64, "poison")

    def return_value(self, value: Value | None) -> None:
        self.write(f"ret {value or 'void'}\n{self._fresh('after')}:")

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Emit straight-line code into the entry block, so that all later code can use it."""
        lines, self._lines = self._lines, self._entry
        yield
        self._lines = lines

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, after = self._fresh("then"), self._fresh("after")
        self.write(f"br {condition}, label %{body}, label %{after}\n{body}:")
        yield
        self.write(f"br label %{after}\n{after}:")

    @contextmanager
    def repeat(self) -> Iterator[Callable[[Value], None]]:
        """An endless loop. It yields `leave_if(condition)`, which emits a conditional break."""
        body, after = self._fresh("repeat"), self._fresh("after")

        def leave_if(condition: Value) -> None:
            stay = self._fresh("stay")
            self.write(f"br {condition}, label %{after}, label %{stay}\n{stay}:")

        self.write(f"br label %{body}\n{body}:")
        yield leave_if
        self.write(f"br label %{body}\n{after}:")

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """Like `range`, with a positive step. For a known single pass, only the body is emitted."""
        known = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
        if known and start < stop <= start + step:
            yield self.integer(start)
            return
        counter = Variable(self.integer(start))
        with self.when(self.integer(start) < stop), self.repeat() as leave_if:
            index = counter.get()
            yield index
            following = self.assign(INT64, f"add nsw {index}, {self.integer(step).text}")
            counter.set(following)
            leave_if(following >= stop)

    def definition(self, name: str) -> str:
        parameters = ", ".join(map(str, self.parameters))
        ending = "unreachable" if self.result else "ret void"
        body = "\n".join([*self._allocations, *self._entry, *self._lines, ending])
        return f"define {self.result or 'void'} @{name}({parameters}) #0 {{\n{body}\n}}"
