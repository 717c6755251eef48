"""Numba's compiler, with each kernel optimised and turned into machine code just once.

Left to itself it does both for every function, and again for each caller that takes it in.
"""

from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):
    """A kernel with all that it calls, which goes through LLVM's passes once, as C would."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # It only unpacks the arguments.
                function.attributes.update(("noinline", "optnone"))
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Nothing links to a kernel, so the cache needs only the names, which load far sooner."""
        names = (function.name for function in self.get_defined_functions())
        return llvm.parse_assembly("".join(f'@"{name}" = global i8 0\n' for name in names))


class _CalleeLibrary(_KernelLibrary):
    """It stays LLVM's intermediate code."""

    _get_module_for_linking = codegen.JITCodeLibrary._get_module_for_linking

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Without machine code, there is no place for the address of a Python environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class Compiler(compiler.Compiler):
    """The usual pipeline, into those libraries."""

    def compile_extra(self, function: Any) -> Any:
        kind = _CalleeLibrary if self.state.flags.no_cpython_wrapper else _KernelLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
