"""Signing in and out of the browser."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from app.services import access
from app.storage.tokens import SIGN_IN_SECONDS
from app.web.dependencies import WorkspaceDep
from app.web.guard import COOKIE
from app.web.templating import render, url

router = APIRouter()
# One slash and no more: browsers read //host and /\host as another site.
_OWN_PAGE = re.compile(r"/(?![/\\])[^\x00-\x1f]*")


@router.get("/sign-in")
def sign_in_page(request: Request, destination: Annotated[str, Query(alias="next")] = "") -> Response:
    return render(request, "sign-in.html", next=destination)


@router.post("/sign-in")
def sign_in(
    request: Request,
    workspace: WorkspaceDep,
    token: Annotated[str, Form()] = "",
    destination: Annotated[str, Form(alias="next")] = "",
) -> Response:
    cookie = access.sign_in(workspace, token.strip())
    if cookie is None:
        return render(request, "sign-in.html", 401, next=destination, refused=True)
    workspace.store.tokens.sign_out(request.cookies.get(COOKIE, ""))  # the sign-in that this one replaces
    response = RedirectResponse(destination if _OWN_PAGE.fullmatch(destination) else url(request, "/"), 303)
    # Behind a proxy that ends TLS, only the browser's own Origin says that the page came over HTTPS.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, cookie, SIGN_IN_SECONDS, path=_cookie_path(request), secure=secure, httponly=True
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request, workspace: WorkspaceDep) -> Response:
    workspace.store.tokens.sign_out(request.cookies.get(COOKIE, ""))
    response = RedirectResponse(url(request, "/sign-in"), 303)
    response.delete_cookie(COOKIE, path=_cookie_path(request))
    return response


def _cookie_path(request: Request) -> str:
    return url(request, "") or "/"
