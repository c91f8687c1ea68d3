"""The processor that code is made for, and turning functions into machine code."""

import os
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.locks import fork_safe_lock, uninterrupted
from symgraph.core.errors import UnsupportedOperationError
from symgraph.runtime.threads import get_threads

_LINES_PER_THREAD, _MOST_THREADS = 1500, 8

# LLVM is not safe across threads, nor across a fork in the middle of its work.
_lock = fork_safe_lock()
_unused: list[tuple[llvm.ExecutionEngine, llvm.ModuleRef]] = []


@dataclass(frozen=True)
class Target:
    """A processor in LLVM's terms. `features` reads like "+avx2,+fma"."""

    triple: str
    cpu: str
    features: str = ""
    first_cache: int = 32 << 10
    second_cache: int = 512 << 10
    """The bytes of data cache that one thread can count on, at each level."""

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32


def cache_sizes(folder: Path = Path("/sys/devices/system/cpu/cpu0/cache")) -> dict[str, int]:
    """Those of `Target`'s fields that Linux tells: each cache, divided among its threads."""
    found = {}
    for entry in folder.glob("index*"):
        with suppress(OSError, ValueError, KeyError, ZeroDivisionError):
            level, kind, size, users = (
                (entry / name).read_text().strip()
                for name in ("level", "type", "size", "shared_cpu_map")
            )
            share = (int(size.removesuffix("K")) << 10) // int(
                users.replace(",", ""), 16
            ).bit_count()
            if kind != "Instruction" and share >= 8 << 10:
                found[{"1": "first_cache", "2": "second_cache"}[level]] = share
    return found


@cache
def host() -> Target:
    with _lock, uninterrupted():
        features = llvm.get_host_cpu_features().flatten()
        return Target(
            llvm.get_process_triple(), llvm.get_host_cpu_name(), features, **cache_sizes()
        )


def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, jit=True
    )


class _Passes(llvm.ModulePassManager):  # type: ignore[misc]
    # llvmlite lists its bases in an order that hides this method, and so never frees the passes.
    _dispose = llvm.newpassmanagers.NewPassManager._dispose


def _module(
    functions: Mapping[str, IRFunction], target: Target, machine: llvm.TargetMachine
) -> llvm.ModuleRef:
    declarations = {
        name: text
        for function in functions.values()
        for name, text in function.declarations.items()
        if name not in functions
    }
    bits = 8 * target.vector_bytes
    lines = [
        f'target triple = "{target.triple}"',
        f'target datalayout = "{machine.target_data}"',
        *declarations.values(),
        *(function.definition(name) for name, function in functions.items()),
        f'attributes #0 = {{ nounwind "min-legal-vector-width"="{bits}" }}',
    ]
    # The global context would keep every constant and type that it has ever seen.
    module = llvm.parse_assembly("\n".join(lines), llvm.create_context())
    module.verify()
    # The IR arrives vectorised and hoisted; LLVM's full pipeline would only cost time.
    options = llvm.create_pipeline_tuning_options()
    with llvm.create_pass_builder(machine, options) as builder, _Passes() as passes:
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
    return module


def assembly(functions: Mapping[str, IRFunction], target: Target) -> str:
    """The functions in the assembly language of any target."""
    with _lock, _machine(target) as machine, _module(functions, target, machine) as module:
        return str(machine.emit_assembly(module))


def _free(*dropped: tuple[llvm.ExecutionEngine, llvm.ModuleRef]) -> None:
    """Free unused code, or leave that to the thread that is compiling.

    Garbage collection can call this in the middle of any compiled call, so it must not wait.
    """
    with uninterrupted():
        _unused.extend(dropped)
        while _unused and _lock.acquire(blocking=False):
            try:
                if _unused:
                    engine, module = _unused.pop()
                    engine.close()  # also frees the module, which must go before its context
                    module._context.close()
            finally:
                _lock.release()


def _require_executable_memory() -> None:
    """LLVM does not report a refusal itself, and the process would crash at the first call."""
    try:
        llvm.check_jit_execution()
    except OSError as error:
        raise UnsupportedOperationError(
            f"this process may not map executable memory ({os.strerror(error.errno or 0)}), so it "
            "cannot run compiled code; the interpreter, as in sd.output, needs none"
        ) from error


class Library:
    """Functions as machine code in this process. The addresses hold while the library lives."""

    def __init__(self, functions: Mapping[str, IRFunction], target: Target) -> None:
        with _lock, uninterrupted():
            _require_executable_memory()
            engines = [(part, self._engine(part, target)) for part in _shares(functions)]
            _generate_code([engine for _, engine in engines])
            self.addresses = {
                name: int(engine.get_function_address(name))
                for part, engine in engines
                for name in part
            }
        _free()

    def _engine(self, functions: Mapping[str, IRFunction], target: Target) -> llvm.ExecutionEngine:
        machine = _machine(target)
        module = _module(functions, target, machine)
        engine = llvm.create_mcjit_compiler(module, machine)
        # At exit, other threads may still be running the code.
        weakref.finalize(self, _free, (engine, module)).atexit = False
        return engine


def _shares(functions: Mapping[str, IRFunction]) -> list[dict[str, IRFunction]]:
    """A module for each thread. The functions that call each other all go in the first."""
    lines = sum(function.length for function in functions.values())
    count = max(1, min(get_threads(), lines // _LINES_PER_THREAD, _MOST_THREADS))
    calls = [
        (a, b) for a, caller in functions.items() for b in caller.declarations if b in functions
    ]
    linked = {name for pair in calls for name in pair}
    shares, lengths = [dict[str, IRFunction]() for _ in range(count)], [0] * count
    for name in sorted(functions, key=lambda name: name not in linked):
        index = 0 if name in linked else lengths.index(min(lengths))
        shares[index][name] = functions[name]
        lengths[index] += functions[name].length
    return [share for share in shares if share]


def _generate_code(engines: list[llvm.ExecutionEngine]) -> None:
    """Side by side. llvmlite locks every call, needlessly for separate contexts."""
    if len(engines) > 1:
        with suppress(RuntimeError), ThreadPoolExecutor(len(engines)) as pool:  # if threads start
            [*pool.map(llvm.ffi.lib.LLVMPY_FinalizeObject._cfn, engines)]
    for engine in engines:
        engine.finalize_object()
