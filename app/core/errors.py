"""Failures that a user can act on. The message is a whole sentence that names the cause."""

from typing import Any


class UserError(Exception):
    """Shown as it is: as `detail` over REST, on the error page, or on standard error."""

    http_status = 400
    exit_status = 2


class BadInputError(UserError):
    """The input cannot be read, or makes no sense."""

    http_status = 422


class NotFoundError(UserError):
    """No such upload, kernel, stage, line, job or run."""

    http_status = 404


class OverLimitError(UserError):
    """The input is beyond one of the stated limits."""

    http_status = 413


class ForbiddenError(UserError):
    """This caller, or this server's settings, do not allow the request."""

    http_status = 403


class UnavailableError(UserError):
    """The request is sound, but this machine cannot do it: no Triton, no toolchain, no GPU."""

    http_status = 409
    exit_status = 3


class BusyError(UserError):
    """Too much is waiting; the same request may work later."""

    http_status = 429
    exit_status = 3


class DiskFullError(UserError):
    http_status = 507
    exit_status = 3

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "The disk is full, so nothing was stored. Free some space, or delete old uploads."
        )


class JobFailedError(UserError):
    """Fails a job and still gives it a result, such as the compiler's diagnostics."""

    http_status = 422

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result
