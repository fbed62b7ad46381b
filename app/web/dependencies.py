"""What routes ask for in their signatures."""

import asyncio
import threading
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from app.core.budget import ABANDONED
from app.core.errors import ForbiddenError, UserError
from app.core.kernel import Kernel
from app.core.progress import CancelledError
from app.services.workspace import Workspace
from app.storage.tokens import Scope

SCOPE_FIELD = "x-scope"


def needs(scope: Scope) -> dict[str, Any]:
    """A route's `openapi_extra`, so that the schema shows the very rule that is enforced."""
    return {SCOPE_FIELD: scope}


def default_scope(method: str) -> Scope:
    """The strictest one for a write, so that forgetting to mark a route opens nothing."""
    return "read" if method.upper() in ("GET", "HEAD") else "execute"


async def enforce_scope(request: Request) -> None:
    if request.state.public:
        return
    marked = getattr(request.scope["route"], "openapi_extra", None) or {}
    require_scope(request, marked.get(SCOPE_FIELD) or default_scope(request.method))


def require_scope(request: Request, scope: str) -> None:
    if reason := request.state.caller.lacks(scope):
        raise ForbiddenError(reason)


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


WorkspaceDep = Annotated[Workspace, Depends(_workspace)]


def _kernel(kernel_id: str, workspace: WorkspaceDep) -> Kernel:
    return workspace.kernel(kernel_id)


KernelDep = Annotated[Kernel, Depends(_kernel)]
Limit = Annotated[int, Query(ge=1, le=1000, description="Items in a page")]
Cursor = Annotated[str | None, Query(description="The `next` of the page before")]


async def _end_with_client(request: Request) -> AsyncIterator[None]:
    left = threading.Event()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        left.set()

    watching, token = asyncio.create_task(watch()), ABANDONED.set(left)
    try:
        yield
    except CancelledError:
        raise UserError("The client left before the answer.") from None
    finally:
        ABANDONED.reset(token)
        watching.cancel()


# For a route that evaluates a kernel, and whose body FastAPI has read.
ENDS_WITH_CLIENT = Depends(_end_with_client)
