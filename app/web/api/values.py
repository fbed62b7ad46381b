"""The values of a run on the CPU."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from app.core.errors import UserError
from app.layouts.values import has_layout, layout_of
from app.running.results import CpuStage
from app.running.values.choices import choices_at, subject_named
from app.running.values.records import Index, SeenValue, ValueChoices, ValueQuery
from app.services.values import see_value
from app.web.dependencies import ENDS_WITH_CLIENT, KernelDep, WorkspaceDep, needs
from app.web.views.layouts import LayoutMap, layout_map

router = APIRouter(tags=["values"])


class ValueReply(SeenValue):
    layout: LayoutMap | None = Field(description="Where the elements are, if the IR says")


@router.get("/kernels/{kernel_id}/stages/{stage}/lines/{line}/values")
def list_values(
    kernel: KernelDep,
    stage: Literal["python", "source", "ttir", "glir", "ttgir"],
    line: int,
    file: int = 0,
    column: Annotated[int | None, Query(ge=1)] = None,
) -> ValueChoices:
    """The values that a line, or the name or Python expression at `column`, stands for. Needs no run."""
    return choices_at(kernel, stage, line, file, column)


@router.get("/runs/{run_id}/values", openapi_extra=needs("execute"), dependencies=[ENDS_WITH_CLIENT])
def get_value(
    run_id: str,
    workspace: WorkspaceDep,
    stage: CpuStage,
    line: Annotated[int | None, Query(description="By default the kernel's own, with its arguments")] = None,
    name: Annotated[str | None, Query(max_length=500, description="By default, the op's result")] = None,
    program: Annotated[list[Index], Query(max_length=3, description="Repeat it for y and z")] = [],  # noqa: B006
    passes: Annotated[
        list[Index], Query(alias="pass", max_length=100, description="One for each loop, outermost first")
    ] = [],  # noqa: B006
    calls: Annotated[
        list[Index], Query(alias="call", max_length=100, description="One of the reply's `call_paths`")
    ] = [],  # noqa: B006
) -> ValueReply:
    """One value in one program and loop pass, from running that program again."""
    kernel = workspace.kernel(workspace.store.runs.get(run_id).kernel_id)
    line = (kernel.mlir(stage).entry_line or 0) if line is None else line
    value = subject_named(kernel, stage, line, name).value
    query = ValueQuery(
        stage=stage, line=line, name=name, program=tuple(program), passes=tuple(passes), calls=tuple(calls)
    )
    seen, layout = see_value(workspace, run_id, query), None
    if seen.tensor and has_layout(value.type):
        with suppress(UserError):  # the Layout section says why there is none
            layout = layout_map(layout_of(kernel, value, stage))
    fits = layout and seen.tensor and layout.shape == seen.tensor.shape
    return ValueReply(**dict(seen), layout=layout if fits else None)
