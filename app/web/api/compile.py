"""Recompile a kernel or write a new one, and get exact links."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Request
from pydantic import BaseModel, Field

from app.compiling import CompileRequest
from app.compiling.python_recipe import PythonForm, python_form
from app.compiling.request import StartStage, Text
from app.core.errors import BadInputError
from app.services import compiling
from app.services.compiling import CompileDefaults, ExactStatus, ToolchainInfo
from app.storage.jobs import Job
from app.web.dependencies import KernelDep, WorkspaceDep, needs
from app.web.views.colouring import Token, colour_line

router = APIRouter(tags=["compiling"])

KernelId = Annotated[str | None, Field(min_length=1, max_length=100, pattern=r"^[A-Za-z0-9_-]+$")]


class PythonText(BaseModel):
    text: Text
    kernel_id: KernelId = Field(None, description="A kernel whose types and constexprs to fill in")


class Lines(BaseModel):
    stage: StartStage
    lines: list[Annotated[Text, Field(max_length=10_000)]] = Field(max_length=300)


class ColouredLines(BaseModel):
    lines: list[list[Token]]


@router.post("/kernels/{kernel_id}/compile", status_code=202)
def compile_kernel(
    kernel_id: str, workspace: WorkspaceDep, request: Annotated[CompileRequest | None, Body()] = None
) -> Job:
    """The job's result has `kernel_id`. A failed one's has `diagnostics`, each with its line.

    It also has `failed_stage`, `failing_pass` and `partial_kernel_id`, a kernel of the stages that were made.
    """
    return compiling.start_compile(workspace, kernel_id, request or CompileRequest())


@router.post("/compile", status_code=202)
def compile_text(request: CompileRequest, workspace: WorkspaceDep) -> Job:
    """Compile a text that belongs to no kernel. The result becomes an upload of its own."""
    if request.text is None:
        raise BadInputError("There is no `text` to compile.")
    return compiling.start_compile(workspace, None, request)


@router.get("/compile/defaults")
def get_compile_defaults(
    request: Request, workspace: WorkspaceDep, kernel_id: Annotated[KernelId, Query()] = None
) -> CompileDefaults:
    """The stage, target, toolchain and options that a compile would take, and the others on offer."""
    return compiling.compile_defaults(workspace, kernel_id, warm="execute" in request.state.caller.scopes)


@router.post("/compile/parameters", openapi_extra=needs("read"))
def find_parameters(python: PythonText, workspace: WorkspaceDep) -> PythonForm:
    """The `@triton.jit` functions in a text, and their parameters. The text is read, and never run."""
    return python_form(compiling.kernel_or_blank(workspace, python.kernel_id), python.text)


@router.post("/compile/colours", openapi_extra=needs("read"))
def colour_lines(draft: Lines) -> ColouredLines:
    """Lines of a draft as `[kind, text]` tokens, for the editor."""
    return ColouredLines(lines=[colour_line(draft.stage, line) for line in draft.lines])


@router.get("/toolchains")
def list_toolchains(workspace: WorkspaceDep) -> list[ToolchainInfo]:
    """The default comes first. `tritonscope toolchain add` on the server, or on every worker, adds one."""
    return compiling.toolchains_here(workspace)


@router.get("/kernels/{kernel_id}/exact-links")
def get_exact_links(kernel: KernelDep, workspace: WorkspaceDep) -> ExactStatus:
    """Whether the kernel has exact links, could get them, or why it cannot."""
    return compiling.exact_status(workspace, kernel)


@router.post("/kernels/{kernel_id}/exact-links", status_code=202)
def find_exact_links(kernel_id: str, workspace: WorkspaceDep) -> Job:
    """Recompile with one location per op. Afterwards `links` answers `exact`, if the instructions match."""
    return compiling.start_exact_links(workspace, kernel_id)
