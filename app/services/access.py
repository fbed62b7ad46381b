"""Who is calling, and what they may do."""

import secrets
from dataclasses import dataclass, replace

from app.core.blobs import Digest
from app.services.workspace import Workspace
from app.storage.tokens import SCOPES, Scope, hash_secret


@dataclass(frozen=True)
class Caller:
    name: str
    scopes: tuple[Scope, ...]
    signed_in: bool = False  # by cookie, so the page offers to sign out

    def lacks(self, scope: str) -> str | None:
        """Why this caller may not do what needs the scope."""
        if scope in self.scopes:
            return None
        held = " and ".join(self.scopes)
        return f"This needs a token with the {scope} scope. Yours, {self.name}, has only {held}."


ANYONE = Caller("local", SCOPES)  # on a server that wants no token


def identify(workspace: Workspace, bearer: str | None, cookie: str | None) -> Caller | None:
    """None if the server wants a token and neither of these stands for one."""
    settings, tokens = workspace.settings, workspace.store.tokens
    if not (settings.token or settings.reachable_by_others or tokens.ever_issued()):
        return ANYONE
    if bearer:
        return _holder(workspace, hash_secret(bearer))
    digest = cookie and tokens.signed_in_with(cookie)
    caller = _holder(workspace, digest) if digest else None
    return caller and replace(caller, signed_in=True)


def sign_in(workspace: Workspace, token: str) -> str | None:
    """The cookie for a token that is in force."""
    digest = hash_secret(token)
    return workspace.store.tokens.sign_in(digest) if _holder(workspace, digest) else None


def _holder(workspace: Workspace, digest: Digest) -> Caller | None:
    single = workspace.settings.token
    if single and secrets.compare_digest(digest, hash_secret(single)):
        return Caller("owner", SCOPES)
    named = workspace.store.tokens.in_force(digest)
    return None if named is None else Caller(named.name, tuple(named.scopes))
