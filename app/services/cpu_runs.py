"""A stored run on the CPU, made ready to run again."""

from app.core.errors import BadInputError
from app.running.cpu.launch import CpuLaunch
from app.running.runner import Planned
from app.services.runs import CpuRunReply, run_reply, subject_of
from app.services.workspace import Workspace


def launch_of_run(workspace: Workspace, run_id: str) -> CpuLaunch:
    run = run_reply(workspace.store.runs.get(run_id))
    if not isinstance(run, CpuRunReply):
        raise BadInputError(f"Run {run_id!r} was on a GPU, which keeps no values. Run the kernel on the CPU.")
    planned = Planned(subject_of(workspace, run.kernel_id), run.plan, flags=run.descriptor_flags)
    return CpuLaunch.of(planned, run.stage, workspace.store.runs.input)
