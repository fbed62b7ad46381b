"""Runs a stage one pass at a time, and says of each how Triton's Python added it and what IR it got."""

from __future__ import annotations

import importlib
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator


def _adders(module: ModuleType, path: str) -> Iterator[tuple[ModuleType, str, str]]:
    for name, member in list(vars(module).items()):
        if isinstance(member, ModuleType):
            yield from _adders(member, f"{path}{name}.")
        elif name.startswith("add_") and "passes." in path:
            yield module, name, path + name


def step_passes(send: Callable[..., None]) -> None:
    native = importlib.import_module("triton._C.libtriton")
    manager, run = native.ir.pass_manager, native.ir.pass_manager.run
    added: list[tuple[str, Any, tuple[Any, ...]]] = []

    def note(path: str, add: Any, _: Any, *arguments: Any) -> None:
        added.append((path, add, arguments))

    def run_singly(_: Any, module: Any, *label: Any) -> None:
        while added:
            path, add, arguments = added.pop(0)
            single = manager(module.context)
            add(single, *arguments)
            pipeline = single.get_pipeline_str() if hasattr(single, "get_pipeline_str") else None
            send("pass", add=path, arguments=arguments, label=label, pipeline=pipeline, text=str(module))
            run(single, module, *label)
        send("passes ended")

    for module, name, path in _adders(native, ""):
        setattr(module, name, partial(note, path, getattr(module, name)))
    manager.run = run_singly
