"""Every failure as one sentence: JSON for programs, a page for people."""

import errno
import json
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.core.errors import DiskFullError, UserError
from app.web.templating import render, url


class Failure(BaseModel):
    detail: str


def wants_page(request: Request) -> bool:
    is_api = request.scope["path"].startswith(url(request, "/api/"))
    return not is_api and "text/html" in request.headers.get("accept", "")


def way_back(request: Request) -> str:
    """Where to go after signing in. A redirect can repeat only a GET."""
    if request.method != "GET":
        return url(request, "/")
    query = request.scope["query_string"].decode(errors="replace")
    return quote(request.scope["path"]) + (query and f"?{query}")


def failure_response(request: Request, status: int, message: str, *, plain: bool = False) -> Response:
    if wants_page(request) and not plain:
        return render(
            request, "error.html", status, status=status, message=message, way_back=way_back(request)
        )
    return Response(json.dumps({"detail": message}), status, media_type="application/json")


def explain_failures(app: FastAPI) -> None:
    @app.exception_handler(UserError)
    def user_error(request: Request, error: UserError) -> Response:
        return failure_response(request, error.http_status, str(error))

    @app.exception_handler(HTTPException)
    def http_error(request: Request, error: HTTPException) -> Response:
        message = "There is nothing at this address." if error.detail == "Not Found" else error.detail
        response = failure_response(request, error.status_code, message)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    def invalid_request(request: Request, error: RequestValidationError) -> Response:
        causes = [
            f"{'.'.join(map(str, cause['loc'][1:] or cause['loc']))}: {cause['msg']}"
            for cause in error.errors()
        ]
        return failure_response(request, 422, f"The request is not valid. {'; '.join(causes[:5])}.")

    @app.exception_handler(ClientDisconnect)
    def client_left(request: Request, _: ClientDisconnect) -> Response:
        return failure_response(request, 400, "The request ended early, so nothing was stored.")

    @app.exception_handler(OSError)
    def system_error(request: Request, error: OSError) -> Response:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return user_error(request, DiskFullError())
        raise error

    @app.exception_handler(Exception)
    def own_fault(request: Request, error: Exception) -> Response:
        message = f"tritonscope itself failed ({type(error).__name__}). The server's log has the details."
        return failure_response(request, 500, message)
