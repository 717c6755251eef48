"""The decorator for every kernel, with Numba's traps solved once.

Here, in compiling.py and in kernel_cache.py private parts of Numba are used.
tests/runtime/test_jit.py fails if one of them changes.
"""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

from numba import types
from numba.core.registry import CPUDispatcher

from senone.runtime.compiling import Compiler
from senone.runtime.kernel_cache import KernelCache, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    # All of `fastmath` but the promise that there is no infinity, which log zero would break.
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def jit(function: Function) -> Function:
    """Compile `function` on first use, free of the GIL, and keep the machine code on disk.

    A kernel creates and returns no array. Without reference counts it compiles sooner, and passes
    arrays to other kernels at no cost.
    """
    kernel = _Kernel(function)
    kernel._cache = KernelCache(function)
    return cast(Function, kernel)


def jit_inline(function: Function) -> Function:
    """Like `jit`, for a small helper that only kernels call and that merges into them."""
    return cast(Function, _Callee(function, no_cpython_wrapper=True, forceinline=True))


class _Callee(CPUDispatcher):
    """A function as kernels call it. Its machine code is part of theirs."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        source_digest(inspect.getfile(function))  # Now, as it may be edited before the first call.
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=Compiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        if "forceinline" in self.targetoptions:  # Else each constant would have it compiled anew.
            arguments = tuple(map(types.unliteral, arguments))
        return super().get_call_template(arguments, keywords)

    def _compilation_chain_init_hook(self) -> None:
        """Numba would search all installed packages for extensions, which no kernel uses."""


class _Kernel(_Callee):
    """A function as Python calls it."""

    @cached_property
    def _callee(self) -> _Callee:
        return _Callee(self.py_func, no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_
