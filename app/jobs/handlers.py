"""What a stored job calls its handler. A job can wait through an upgrade, so the name is not a code path."""

import pkgutil
from collections.abc import Callable
from typing import Any, TypeAlias

from app.core.progress import Progress

# The first argument is the workspace, which this package only passes along.
Handler: TypeAlias = Callable[[Any, dict[str, Any], Progress], dict[str, Any]]

HANDLERS = {
    "analyse-upload": "app.services.analysis:analyse_upload",
    "compile": "app.services.compiling:compile_job",
    "exact-links": "app.services.compiling:exact_links_job",
    "judge-upload": "app.services.verdicts:judge_upload",
    "passes": "app.services.passes:passes_job",
    "profile": "app.services.profiles:profile_job",
    "time-upload": "app.services.timings:time_upload",
    "run": "app.services.runs:run_job",
    "tune": "app.services.tuning:tune_job",
    "tune-candidate": "app.services.tuning:candidate_job",
    "try": "app.services.trials:try_job",
    "bisect": "app.services.bisecting:bisect_job",
    "reproduce": "app.services.take_home:reproduce_job",
}
_NAMES = {path: name for name, path in HANDLERS.items()}
# The first release stored `module:function`. Its five functions are known by their own names, in any module.
_FIRST_NAMES = {
    "analyse_upload": "analyse-upload",
    "compile_job": "compile",
    "exact_links_job": "exact-links",
    "passes_job": "passes",
    "run_job": "run",
}


def name_of(handler: Handler) -> str:
    """Another program's handler has no row, and goes by its path."""
    path = f"{handler.__module__}:{handler.__qualname__}"
    return _NAMES.get(path, path)


def handler_named(name: str) -> Handler:
    if name.startswith("app.services."):
        name = _FIRST_NAMES.get(name.partition(":")[2], name)
    handler: Handler = pkgutil.resolve_name(HANDLERS.get(name, name))
    return handler
