"""Files for a user to take away: as a folder, or as a zip archive."""

import io
import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

from app.core.errors import BadInputError
from app.core.wording import printable

Files: TypeAlias = Mapping[str, bytes]  # by relative path, which is never a dump's own text


def _mode(name: str) -> int:
    return 0o755 if name.endswith(".sh") else 0o644


def zipped(files: Files, folder: str) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(f"{folder}/{name}")
            member.external_attr = (stat.S_IFREG | _mode(name)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()


def write(files: Files, folder: Path, *, replace: bool) -> None:
    """Writes nothing if that would change a file that is there, unless told to `replace` such files."""
    paths = {folder / name: content for name, content in files.items()}
    try:
        taken = [
            str(path.relative_to(folder))
            for path, content in paths.items()
            if path.is_symlink() or (path.exists() and path.read_bytes() != content)
        ]
        if taken and not replace:
            raise BadInputError(
                f"{folder} has other files under these names: {printable(', '.join(taken))}. "
                "Choose another folder, or replace them with --force."
            )
        for path, content in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # and not what a link points at
            path.write_bytes(content)
            path.chmod(_mode(path.name))
    except OSError as error:
        raise BadInputError(f"{folder} cannot be written: {error.strerror}.") from None
