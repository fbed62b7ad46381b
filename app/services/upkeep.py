"""Retention, and clearing away what nothing needs any more."""

import logging
import threading
import time
from contextlib import suppress

from app.core.errors import NotFoundError
from app.jobs.queue import repeat
from app.services.workspace import Workspace
from app.storage.spool import clear_abandoned
from app.storage.uploads import Upload

_log = logging.getLogger(__name__)
_HOUR = 3600
_DAY = 24 * _HOUR
_UPKEEP_SECONDS = 600


def keep_up(workspace: Workspace, stopping: threading.Event) -> None:
    """Start a server's background duties."""
    _ = workspace.jobs  # starting the queue fails the jobs that an earlier server died under
    repeat(lambda: prune(workspace), _UPKEEP_SECONDS, stopping)


def prune(workspace: Workspace) -> list[Upload]:
    """Apply the retention settings, and give the uploads that were deleted."""
    store, settings, now = workspace.store, workspace.settings, time.time()
    store.blobs.sweep(written_before=now - _HOUR)  # younger ones may belong to an upload under way
    clear_abandoned(written_before=now - _DAY)
    store.jobs.forget(ended_before=now - 7 * _DAY)
    store.derived.forget(written_before=now - 30 * _DAY)

    deleted = []
    for upload in store.uploads.expendable():
        age_in_days = (now - upload.created_at.timestamp()) / _DAY
        too_old = settings.retention_days is not None and age_in_days > settings.retention_days
        limit = settings.retention_bytes
        if not too_old and (limit is None or store.blobs.stored_bytes() <= limit):
            break
        with suppress(NotFoundError):  # another server on this store was first
            if not store.uploads.get(upload.id).pinned:
                store.uploads.delete(upload.id)
                deleted.append(upload)
                _log.info("retention deleted an upload", extra={"upload": upload.id, "label": upload.label})
    return deleted
