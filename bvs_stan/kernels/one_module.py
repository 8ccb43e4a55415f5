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


class Part(JITCodeLibrary):
    """The code of a function that is only ever linked into a kernel."""

    # LLVM's attribute for it. Most loops are short, and vectorising them would gain nothing.
    attribute = "optsize"
    # With no machine code, there is nowhere to store the function's Python environment.
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.add_function_attribute(self.attribute)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Loop(Part):
    """A part that is vectorised, once for all its callers."""

    attribute = "noinline"


class Whole(JITCodeLibrary):
    """A kernel, with its parts."""

    def _optimize_functions(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # which only unpacks the arguments
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
            elif not function.is_declaration:
                function.add_function_attribute(Part.attribute)

    def _optimize_final_module(self) -> None:
        # Of a function that is private to the module, LLVM passes only the arguments in use.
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
