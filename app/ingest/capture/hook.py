"""Records launches and keeps Python sources, inside the captured program.

This runs on the user's Python (3.7 or later) with any release of Triton and PyTorch. It imports neither:
it waits until the program does. A failure to record never reaches the program.
"""

from __future__ import annotations

import functools
import hashlib
import json
import linecache
import numbers
import os
import shutil
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

LAUNCHES_FILE = "launches.jsonl"
KERNELS_FOLDER = "triton"
SOURCES_FOLDER = "python"

_folder = Path()
_recorded: set[tuple[str, str]] = set()
_kept: set[str] = set()
_failures: set[str] = set()


def source_name(path: str) -> str:
    """The name under which a Python file is kept."""
    return hashlib.sha256(path.encode(errors="replace")).hexdigest()


def _safely(step: Callable[..., object], *arguments: Any) -> None:
    try:
        step(*arguments)
    except Exception as error:
        if step.__name__ not in _failures:
            _failures.add(step.__name__)
            sys.stderr.write(f"tritonscope: part of the capture was left out ({step.__name__}: {error!r})\n")


def _write(kind: str, build: str, fields: Callable[[], dict[str, Any]]) -> None:
    if (kind, build) in _recorded:
        return
    _recorded.add((kind, build))
    line = json.dumps({"tritonscope_capture": 1, "build": build, **fields()}) + "\n"
    # One unbuffered append, so that ranks do not tear each other's lines and a crash loses nothing.
    with (_folder / LAUNCHES_FILE).open("ab", buffering=0) as file:
        file.write(line.encode())


@functools.lru_cache(maxsize=4096)
def _build_of(kernel: Any) -> str:
    """Triton 2.x keeps no hash on a compiled kernel."""
    named = getattr(kernel, "hash", None)
    if isinstance(named, str) and hasattr(getattr(kernel, "metadata", None), "hash"):
        return named
    return hashlib.sha256((str(kernel.asm["ttgir"]).rstrip("\n") + "\n").encode()).hexdigest()


def _described(name: str | None, value: Any, kind: Any) -> dict[str, Any]:
    """Sizes, types and scalars only: nothing here reads a tensor's memory. `kind` is from the signature."""
    fields: dict[str, Any] = {"name": name}
    if kind == "constexpr":
        fields["compiled_in"] = True
    if type(value).__name__ == "constexpr":
        value = value.value
    if isinstance(value, tuple):
        blanks = [None] * len(value)
        members = zip(getattr(value, "_fields", blanks), value, kind if isinstance(kind, tuple) else blanks)  # noqa: B905
        fields["members"] = [_described(*member) for member in members]
    elif isinstance(value, numbers.Integral):
        fields["value"] = value if isinstance(value, bool) else int(value)
    elif isinstance(value, numbers.Real):
        fields["value"] = float(value)
    else:
        fields.update(_tensor_fields(value))
    return fields


def _tensor_fields(value: Any) -> dict[str, Any]:
    base = getattr(value, "base", None)  # a tensor descriptor, or triton.reinterpret's wrapper
    tensor: Any = base if hasattr(base, "data_ptr") else value
    if not (hasattr(tensor, "data_ptr") and hasattr(tensor, "shape")):
        return {}
    fields: dict[str, Any] = {"dtype": str(tensor.dtype).rpartition(".")[2]}
    if hasattr(value, "block_shape"):
        shape, strides = value.shape, value.strides
        fields["padding"] = getattr(value, "padding", "zero")
        fields["round_f32_to_tf32"] = bool(getattr(value, "round_f32_to_tf32", False))
    else:
        shape, strides = tensor.shape, tensor.stride() if hasattr(tensor, "stride") else None
    fields["shape"] = [int(extent) for extent in shape]
    fields["strides"] = None if strides is None else [int(stride) for stride in strides]
    return fields


def _record(
    build: str,
    grid: Sequence[Any] | None,
    arguments: Callable[[], Iterable[tuple[str | None, Any]]],
    kernel: Any = None,
) -> None:
    def fields() -> dict[str, Any]:
        extents = None if grid is None else [int(extent) for extent in (*grid, 1, 1)[:3]]
        signature = getattr(getattr(kernel, "src", None), "signature", {})
        described = [_described(name, value, signature.get(name)) for name, value in arguments()]
        return {"grid": extents, "arguments": described}

    # A launch with no programs says nothing about the kernel, so the first real one is awaited.
    if ("launch", build) not in _recorded and (grid is None or all(grid)):
        _write("launch", build, fields)


def _record_jit_launch(
    function: Any, kernel: Any, grid: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> None:
    def arguments() -> list[tuple[str | None, Any]]:
        given = {parameter.name: parameter.default for parameter in getattr(function, "params", ())}
        given.update(zip(function.arg_names, args))  # noqa: B905 (older Pythons have no `strict`)
        given.update(kwargs)
        return [(name, given.get(name)) for name in function.arg_names]

    compiled = kernel.result() if hasattr(kernel, "result") else kernel
    _record(_build_of(compiled), grid, arguments, compiled)


def _run_and_record(
    run: Callable[..., Any], function: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    if kwargs.get("warmup"):
        return run(*args, **kwargs)
    grids = [kwargs.get("grid")]
    if callable(grids[0]):
        compute = grids[0]

        def spy(meta: Any) -> Any:  # the program's function is called once, as it would have been
            grids.append(compute(meta))
            return grids[-1]

        kwargs["grid"] = spy
    kernel = run(*args, **kwargs)
    if kernel is not None:
        _safely(_record_jit_launch, function, kernel, grids[-1], args, kwargs)
    return kernel


def _keep_source(function: Any) -> None:
    """Now, because the file may be temporary, a notebook's cell, or edited before the program ends."""
    path = function.fn.__code__.co_filename
    if path not in _kept:
        _kept.add(path)
        text = "".join(linecache.getlines(path))
        if text:
            partial = _folder / SOURCES_FOLDER / f"{os.getpid()}.partial"
            partial.write_bytes(text.encode(errors="replace"))
            partial.replace(_folder / SOURCES_FOLDER / source_name(path))


def _keep_kernel(kernel: Any, args: Sequence[Any]) -> None:
    """A program that picks its own cache folder, as serving frameworks do, compiles outside the capture's."""
    group = args[1] if len(args) > 1 and hasattr(kernel, "src") else {}  # Triton 2.x does not list the files
    for file in map(Path, group.values()):
        copy = _folder / KERNELS_FOLDER / file.parent.name / file.name
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _after_init(owner: Any, step: Callable[[Any, Sequence[Any]], object]) -> None:
    original = owner.__init__

    @functools.wraps(original)
    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _safely(step, self, args)

    owner.__init__ = initialize


def _patch_jit(module: Any) -> None:
    def prepare(function: Any, _: Sequence[Any]) -> None:
        own_run = vars(function).get("run")  # Triton 2.0 and 2.1 generate one for each function
        if own_run is not None:
            function.run = lambda *args, **kwargs: _run_and_record(own_run, function, args, kwargs)
        _keep_source(function)

    _after_init(module.JITFunction, prepare)
    original = vars(module.JITFunction).get("run")
    if original is not None:

        @functools.wraps(original)
        def run(*args: Any, **kwargs: Any) -> Any:  # a kernel may well have a parameter named `self`
            return _run_and_record(types.MethodType(original, args[0]), args[0], args[1:], kwargs)

        module.JITFunction.run = run


def _record_direct_launch(kernel: Any, grid: Any, args: Sequence[Any]) -> None:
    def arguments() -> Iterable[tuple[str | None, Any]]:
        parameters = getattr(getattr(getattr(kernel, "src", None), "fn", None), "params", ())
        # Up to Triton 3.2, a compiled kernel takes no constexpr arguments.
        choices = ([p.name for p in parameters], [p.name for p in parameters if not p.is_constexpr])
        names = next((names for names in choices if len(names) == len(args)), [None] * len(args))
        return zip(names, args)  # noqa: B905

    _record(_build_of(kernel), grid, arguments, kernel)


def _patch_compiler(module: Any) -> None:
    if getattr(getattr(module, "CompiledKernel", None), "__module__", None) != module.__name__:
        return
    _after_init(module.CompiledKernel, _keep_kernel)
    original = module.CompiledKernel.__getitem__

    @functools.wraps(original)
    def with_grid(self: Any, grid: Any) -> Any:
        launch = original(self, grid)

        def launch_and_record(*args: Any, **kwargs: Any) -> Any:
            result = launch(*args, **kwargs)
            _safely(_record_direct_launch, self, grid, args)
            return result

        return launch_and_record

    module.CompiledKernel.__getitem__ = with_grid


def _record_winner(kernel: Any) -> None:
    _write("winner", _build_of(kernel), lambda: {"autotune_winner": True})


def _patch_autotuner(module: Any) -> None:
    original = module.Autotuner.run

    @functools.wraps(original)
    def run(*args: Any, **kwargs: Any) -> Any:
        kernel = original(*args, **kwargs)
        if kernel is not None and len(args[0].configs) > 1:
            _safely(_record_winner, kernel)
        return kernel

    module.Autotuner.run = run


def _record_inductor_launch(launcher: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """A launcher hands its grid to `runner`, so a copy with another `runner` tells it and runs nothing."""
    code, scope, grids = launcher.__code__, launcher.__globals__, []
    names = code.co_varnames[: code.co_argcount]
    if "runner" in code.co_names and "runner" in scope:
        dry_run = types.FunctionType(code, {**scope, "runner": lambda *given: grids.append(given[:3])})
        dry_run(*args, **{name: value for name, value in kwargs.items() if name in names})
    given = [*zip(names, args), *((name, kwargs[name]) for name in names[len(args) :] if name in kwargs)]  # noqa: B905
    arguments = [
        (name, value)
        for name, value in given
        if name not in ("grid", "stream") and not name.startswith(("_grid_", "_launcher_"))
    ]
    build = getattr(launcher, "cache_hash", None) or _build_of(scope["bin"])
    _record(build, grids[0] if grids else None, lambda: arguments)


def _patch_inductor(module: Any) -> None:
    original = module.CachingAutotuner.run
    seen: weakref.WeakSet[Any] = weakref.WeakSet()

    @functools.wraps(original)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self in seen:
            return original(self, *args, **kwargs)
        rivals = list(self.launchers)  # the first run times them all on these arguments, and keeps one
        result = original(self, *args, **kwargs)
        seen.add(self)
        for launcher in (*self.launchers, *rivals):
            _safely(_record_inductor_launch, launcher, args, kwargs)
        return result

    module.CachingAutotuner.run = run


def _hide_from_dynamo(module: Any) -> None:
    """After a graph break, torch.compile would otherwise try to compile this module's own functions."""
    codes = [
        value.__code__
        for value in list(globals().values())
        if getattr(value, "__globals__", None) is globals()
    ]
    for code in codes:
        codes.extend(constant for constant in code.co_consts if isinstance(constant, types.CodeType))
        module.skip_code(code)


_PATCHES: dict[str, Callable[[Any], None]] = {
    "triton.runtime.jit": _patch_jit,
    "triton.runtime.autotuner": _patch_autotuner,
    "triton.compiler": _patch_compiler,  # one module in Triton 2.0, a package since
    "triton.compiler.compiler": _patch_compiler,
    "torch._inductor.triton_heuristics": _patch_inductor,  # up to PyTorch 2.3
    "torch._inductor.runtime.triton_heuristics": _patch_inductor,
    "torch._dynamo.eval_frame": _hide_from_dynamo,
}


class _PatchingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _safely(_PATCHES[name], module)


class _ImportWatcher:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _PATCHES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _PatchingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def install(folder: str | None) -> None:
    global _folder
    if folder and Path(folder).is_dir():
        _folder = Path(folder)
        sys.meta_path.insert(0, _ImportWatcher())
