"""Each release's lowering stages behind one interface.

`triton.compile` is not used: it rejects LLVM IR and PTX, needs a driver for its launcher in 2.x, and
in 3.0 and 3.1 reads a file's signature with a regular expression that can run for minutes.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .driver import gpu_target
from .frontend import PythonKernel, release

if TYPE_CHECKING:
    from collections.abc import Callable

PASSES_ENDED = "// The passes have ended."


def load_triton() -> None:
    spec = importlib.util.find_spec("triton")
    if spec is None or spec.origin is None:
        raise ImportError("this interpreter has no Triton")
    if not Path(spec.origin).with_name("backends").is_dir():
        # 2.x imports PyTorch, and needs none of it to compile.
        from unittest import mock

        torch = mock.MagicMock()
        torch.version.hip = None
        torch.autograd.Function = type("Function", (), {"apply": None})
        sys.modules["torch"] = torch
    importlib.import_module("triton")


def call(function: Callable[..., Any], offered: dict[str, Any]) -> Any:
    """Call with those of the offered arguments that this release's function asks for by name."""
    wanted = inspect.signature(function).parameters
    return function(**{name: offered[name] for name in wanted if name in offered})


class Pipeline:
    """`stages` maps each stage's name to the function that makes it from the one before."""

    def __init__(self, ir: Any) -> None:
        self._ir = ir
        self.context = ir.context()
        self.metadata: dict[str, Any] = {}
        self.known_options: list[str] = []
        self.stages: dict[str, Callable[[Any], Any]] = {}
        if hasattr(self.context, "disable_multithreading"):
            self.context.disable_multithreading()  # a pool of threads per core would count as memory

    def parse(self, path: str) -> Any:
        module = self._ir.parse_mlir_module(path, self.context)
        module.context = self.context
        return module

    def trace_passes(self) -> None:
        """From now on the log names each pass as it starts, and says when the last of a series has ended."""
        os.environ["MLIR_ENABLE_DUMP"] = "1"
        run = self._ir.pass_manager.run

        def run_to_the_end(*arguments: Any) -> None:
            run(*arguments)
            sys.stderr.write(f"\n{PASSES_ENDED}\n")

        self._ir.pass_manager.run = run_to_the_end

    def from_python(self, kernel: PythonKernel) -> Any:
        raise NotImplementedError


def pipeline_for(target: str, options: dict[str, Any], gluon: bool) -> Pipeline:
    if release() < (2, 3):
        return FunctionPipeline(_capability(target), options)
    return BackendPipeline(target, options, gluon)


def _capability(target: str) -> int:
    return int(re.sub(r"\D", "", target))


class BackendPipeline(Pipeline):
    """From 2.3 on, a backend object lists its own stages."""

    def __init__(self, target: str, options: dict[str, Any], gluon: bool) -> None:
        self._compiler = importlib.import_module("triton.compiler.compiler")
        super().__init__(self._compiler.ir)
        self._target, self._backend = self._make_backend(target)
        options = {name: tuple(each) if isinstance(each, list) else each for name, each in options.items()}
        self._options = self._backend.parse_options(options)
        self.known_options = list(vars(self._options))
        self.metadata = {"target": self._target, **vars(self._options), "ids_of_folded_args": ()}
        languages = getattr(self._compiler, "Language", None)
        if gluon and languages is None:
            raise ValueError("this release has no Gluon")
        language = languages and (languages.GLUON if gluon else languages.TRITON)
        stages: dict[str, Callable[[Any, dict[str, Any]], Any]] = {}
        call(self._backend.add_stages, {"stages": stages, "options": self._options, "language": language})
        self.stages = {name: self._with_metadata(lower) for name, lower in stages.items()}

    def _with_metadata(self, lower: Callable[[Any, dict[str, Any]], Any]) -> Callable[[Any], Any]:
        return lambda code: lower(code, self.metadata)

    def _make_backend(self, name: str) -> tuple[Any, Any]:
        if release() < (3, 0):
            pair = ("cuda", _capability(name))
            return pair, self._compiler.CUDABackend(pair)
        target = gpu_target(name)
        backend = self._compiler.make_backend(target)
        # Otherwise left to the stage that makes LLVM IR, which a compile from LLVM IR skips.
        native = importlib.import_module("triton._C.libtriton")
        native.llvm.init_targets()
        if "set_short_ptr" in backend.make_llir.__code__.co_names:
            native.nvidia.set_short_ptr()  # 32-bit addresses in shared memory, for the whole process
        self._ir.load_dialects(self.context)
        backend.load_dialects(self.context)
        return target, backend

    def from_python(self, kernel: PythonKernel) -> Any:
        offered = {"target": self._target, "options": self._options, "context": self.context}
        if hasattr(self._backend, "get_codegen_implementation"):
            offered["codegen_fns"] = call(self._backend.get_codegen_implementation, offered)
        if hasattr(self._backend, "get_module_map"):
            offered["module_map"] = self._backend.get_module_map()
        return call(self._source(kernel).make_ir, offered)

    def _source(self, kernel: PythonKernel) -> Any:
        source = self._compiler.ASTSource
        if release() < (3, 2):
            hints = self._compiler.AttrsDescriptor(divisible_by_16=set(kernel.multiples_of_16()))
            return source(kernel.function, kernel.types, kernel.whole_constants(), hints)
        names = kernel.function.arg_names
        if release() < (3, 3):
            constants = {names[index]: value for index, value in kernel.whole_constants().items()}
            descriptor = importlib.import_module("triton.backends.compiler").AttrsDescriptor
            hints = descriptor.from_hints(dict.fromkeys(kernel.multiples_of_16(), 16))
            types = {names[index]: kind for index, kind in kernel.types.items()}
            return source(kernel.function, types, constants, hints)
        if kernel.is_gluon:
            source = importlib.import_module("triton.experimental.gluon._runtime").GluonASTSource
        types = {name: kernel.types.get(index, "constexpr") for index, name in enumerate(names)}
        return source(kernel.function, types, kernel.constants, kernel.attributes())


class FunctionPipeline(Pipeline):
    """2.0 to 2.2 have loose functions, whose parameters differ from one release to the next."""

    def __init__(self, capability: int, options: dict[str, Any]) -> None:
        oldest = release() < (2, 1)
        self._compiler = importlib.import_module("triton.compiler" if oldest else "triton.compiler.compiler")
        self._native = importlib.import_module("triton._C.libtriton.triton")
        super().__init__(self._native.ir)
        defaults: dict[str, Any] = {"num_warps": 4, "num_stages": 3 if capability >= 75 else 2}
        if not oldest:
            defaults["debug"] = False
        if release() == (2, 2):
            defaults.update(num_ctas=1, enable_fp_fusion=True, optimize_epilogue=False)
            defaults.update(enable_warp_specialization=False, enable_persistent=False)
        chosen = {name: options.get(name, default) for name, default in defaults.items()}
        self.known_options = list(chosen)
        self.metadata = {**chosen, "arch": capability}
        self._offered = {**chosen, "compute_capability": capability, "arch": capability, "extern_libs": {}}
        if release() == (2, 2):
            described = {**chosen, "capability": capability}
            self._offered["target"] = call(self._compiler.CudaTargetDescriptor, described)
            self._offered.update(cluster_info=self._native.ClusterInfo(), tma_infos=self._native.TMAInfos())
        self.stages = {
            "ttir": self._chain("optimize_triton_ir", "optimize_ttir"),
            "ttgir": self._chain("ttir_to_ttgir", "optimize_ttgir"),
            "llir": self._to_llvm,
            "ptx": self._chain("llir_to_ptx"),
            "cubin": self._chain("ptx_to_cubin"),
        }

    def _chain(self, *names: str) -> Callable[[Any], Any]:
        def lower(code: Any) -> Any:
            for name in names:
                if hasattr(self._compiler, name):
                    code = call(getattr(self._compiler, name), {**self._offered, "mod": code, "ptx": code})
            return code

        return lower

    def _to_llvm(self, module: Any) -> Any:
        text = self._chain("ttgir_to_llir")(module)
        self.metadata["shared"] = self._native.get_shared_memory_size(module)
        return text

    def from_python(self, kernel: PythonKernel) -> Any:
        hints = self._compiler.instance_descriptor(tuple(kernel.multiples_of_16()), ())
        if release() == (2, 2):
            integers = [index for index in kernel.multiples_of_16() if kernel.types[index][0] != "*"]
            hints = hints._replace(divisible_by_8=tuple(integers))
        offered = {"fn": kernel.function, "signature": kernel.types, "constants": kernel.whole_constants()}
        return call(self._compiler.ast_to_ttir, {**self._offered, **offered, "specialization": hints})
