"""Keep an upload in step with the folders that it came from."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

import watchfiles

from app.core.errors import BadInputError, NotFoundError, UserError
from app.ingest.disk import ingest_paths
from app.services.uploads import store_paths
from app.services.workspace import Workspace
from app.storage.uploads import Upload

_log = logging.getLogger(__name__)
# Triton writes a kernel's stages one after another, so wait for a pause.
_QUIET_MILLISECONDS = 700
_LONGEST_WAIT_MILLISECONDS = 10_000


def watch_paths(
    workspace: Workspace, paths: Sequence[Path], upload: Upload | None, stopping: threading.Event
) -> None:
    """Start watching in the background. With no `upload`, the first kernel to appear makes one."""
    upload_id = upload.id if upload else None
    threading.Thread(target=_watch, args=[workspace, paths, upload_id, stopping]).start()


def _watch(
    workspace: Workspace, paths: Sequence[Path], upload_id: str | None, stopping: threading.Event
) -> None:
    watched = [path.resolve() for path in paths]
    own_data = workspace.settings.data.resolve()

    def matters(_: watchfiles.Change, changed: str) -> bool:
        path = Path(changed)
        return any(path.is_relative_to(root) for root in watched) and not path.is_relative_to(own_data)

    changes = watchfiles.watch(
        # An editor replaces a file when it saves, which only a watch on its folder survives.
        *{path if path.is_dir() else path.parent for path in watched},
        watch_filter=matters,
        recursive=any(path.is_dir() for path in watched),
        step=_QUIET_MILLISECONDS,
        debounce=_LONGEST_WAIT_MILLISECONDS,
        stop_event=stopping,
        rust_timeout=_QUIET_MILLISECONDS,
        yield_on_timeout=True,
    )
    for turn, changed in enumerate(changes):
        # The first turn covers what was written between the import and the start of the watch.
        if changed or turn == 0:
            try:
                upload_id = workspace.offload(_take_in, paths, upload_id)
            except BadInputError:
                continue  # no kernel there at the moment
            except (UserError, OSError) as error:
                _log.warning("A change in the watched paths was not taken in: %s", error)


def _take_in(workspace: Workspace, paths: Sequence[Path], upload_id: str | None) -> str:
    if upload_id is not None:
        try:
            workspace.store.uploads.extend(upload_id, ingest_paths(paths, workspace.settings))
        except NotFoundError:
            pass  # deleted on the page; the change starts a new upload
        else:
            return upload_id
    return store_paths(workspace, paths).id
