"""Modules that a release offered under another name. Importing the old name gives the module itself."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_TO_CORE = ("blobs", "errors", "kernel", "manifest", "progress", "received", "settings")

# A package's row covers its modules too.
MOVED = {
    **{f"app.{name}": f"app.core.{name}" for name in _TO_CORE},
    "app.analysis.addresses": "app.evaluation.addresses",
    "app.analysis.plans": "app.launches",
    "app.analysis.plans.records": "app.launches.plan",
    "app.derived": "app.core.cache",
    "app.exact": "app.core.exact_links",
    "app.running.records": "app.running.results",
    "app.services.local": "app.ingest.local",
}


class MovedModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        present = MOVED.get(name) or (package in MOVED and f"{MOVED[package]}.{module}")
        return ModuleSpec(name, self, loader_state=present) if present else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)
