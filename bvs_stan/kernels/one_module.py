"""Compiling a kernel and all that it calls as one module, which takes far less time.

Left alone, numba optimises each function and builds its machine code, and then does both again
inside every caller. These classes change private steps of that. So they are used only with the
releases of numba that they were tried with, and a later one compiles as usual.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba import version_info
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

LATEST_TRIED = (0, 68)


class _Library(JITCodeLibrary):
    # LLVM's attribute for its functions. Most loops are short, and not worth vectorising.
    attribute = "optsize"

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # which only unpacks Python's arguments
                function.attributes.add("noinline")
                function.attributes.add("optnone")
            elif not function.is_declaration:
                function.attributes.add(self.attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        pass


class Part(_Library):
    """The code of a function that is only ever linked into a kernel."""

    # With no machine code, there is nowhere to store the function's Python environment.
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Loop(Part):
    """A part that is vectorised, once for all its callers."""

    attribute = "noinline"


class Whole(_Library):
    """A kernel, with its parts."""

    def _optimize_final_module(self) -> None:
        # To a function that is private to the module, LLVM passes only the arguments in use.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


def pipeline(library: type[JITCodeLibrary]) -> type[Compiler]:
    """numba's compiler, with this kind of library for its output."""

    class Pipeline(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            # Compiling makes millions of objects that live on, which the collector keeps scanning.
            collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile_extra(function)
            finally:
                if collecting:
                    gc.enable()

    return Pipeline if version_info.short <= LATEST_TRIED else Compiler
