"""The values of stored runs on the CPU."""

import threading
from collections import OrderedDict
from functools import partial

from app.running.cpu.launch import CpuLaunch
from app.running.cpu.results import CpuRunResult
from app.running.values.records import SeenValue, ValueQuery
from app.running.values.viewer import Viewer
from app.services.cpu_runs import launch_of_run
from app.services.workspace import Workspace

_MOST_VIEWERS = 3  # each has a child process, with a run's limit on memory
_viewers: OrderedDict[tuple[Workspace, str], Viewer] = OrderedDict()
_lock = threading.Lock()


def see_value(workspace: Workspace, run_id: str, query: ValueQuery) -> SeenValue:
    key = workspace, run_id
    with _lock:
        viewer = _viewers.setdefault(key, Viewer(workspace.settings, partial(_load, *key)))
        _viewers.move_to_end(key)
        oldest = _viewers.popitem(last=False)[1] if len(_viewers) > _MOST_VIEWERS else None
    if oldest:
        oldest.close()
    return viewer.as_text(query)


def _load(workspace: Workspace, run_id: str) -> tuple[CpuLaunch, CpuRunResult]:
    launch = launch_of_run(workspace, run_id)
    return launch, CpuRunResult.model_validate(workspace.store.runs.get(run_id).result)
