"""Put the routes, the guard and the static files together."""

from typing import Any

from fastapi import Depends, FastAPI

from app import __version__
from app.services.workspace import Workspace
from app.web.api import (
    bisecting,
    checks,
    diffs,
    findings,
    jobs,
    kernels,
    layouts,
    links,
    passes,
    profiles,
    runs,
    service,
    stages,
    take_home,
    tuning,
    uploads,
    values,
    verdicts,
)
from app.web.api import compile as compiling
from app.web.assets import serve_static
from app.web.dependencies import SCOPE_FIELD, default_scope, enforce_scope
from app.web.failures import Failure, explain_failures
from app.web.guard import Guard
from app.web.metrics import Measured, new_registry
from app.web.pages import access, diffing, exploring, layout, operations, write
from app.web.templating import API_PREFIX

_API = (
    uploads,
    verdicts,
    kernels,
    stages,
    links,
    layouts,
    findings,
    diffs,
    checks,
    compiling,
    passes,
    profiles,
    runs,
    values,
    tuning,
    bisecting,
    take_home,
    jobs,
    service,
)
PAGE_ROUTERS = [module.router for module in (exploring, layout, diffing, write, access, operations)]


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, methods in schema["paths"].items():
            for method, operation in methods.items():
                if path != "/api/v1/health":
                    operation.setdefault(SCOPE_FIELD, default_scope(method))
                    operation["security"] = [{"token": []}]
        return schema


def with_routes() -> FastAPI:
    app = _Application(
        title="tritonscope",
        version=__version__,
        openapi_url=None,  # a route of ours serves it, behind the same scope check as the rest
        dependencies=[Depends(enforce_scope)],
        redirect_slashes=False,
    )
    refused: dict[int | str, dict[str, Any]] = {"4XX": {"model": Failure, "description": "Refused, and why"}}
    for module in _API:
        app.include_router(module.router, prefix=API_PREFIX, responses=refused)
    for router in PAGE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    return app


def create_app(workspace: Workspace) -> FastAPI:
    app = with_routes()
    app.state.workspace = workspace
    app.mount("/static", serve_static)
    explain_failures(app)
    app.add_middleware(Guard, workspace=workspace)
    app.state.registry = new_registry(workspace.store)
    app.add_middleware(Measured, registry=app.state.registry)
    return app
