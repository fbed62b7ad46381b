"""A CI job's whole step in one request: store the files, then check them."""

from collections.abc import Sequence
from pathlib import Path

from app.core.errors import BadInputError
from app.gate.check import CheckReport
from app.services.checks import LONGEST_RULES, CheckRequest, keep_check
from app.services.uploads import Part, store_body
from app.services.workspace import Workspace
from app.storage.uploads import Tags

# In a form, so that a client need not escape a branch's name or the rules for an address.
FIELDS = (*Tags.model_fields, "base_ref", "rules")
_LONGEST_NAME = 300


def store_and_check(
    workspace: Workspace, body: Path, parts: Sequence[Part], tags: Tags, key: str | None, site: str
) -> CheckReport:
    """A mistake in the request stores nothing. An upload that fails the check is kept."""
    fields = {part.field: _text(body, part) for part in parts if part.field in FIELDS}
    asked = CheckRequest(head="", base_ref=fields.pop("base_ref", None), rules=fields.pop("rules", None))
    asked.policy()
    files = [part for part in parts if part.field not in FIELDS]
    upload = store_body(workspace, body, files, tags.model_copy(update=fields), key)
    return keep_check(workspace, asked.model_copy(update={"head": upload.id}), site, is_base_optional=True)


def _text(body: Path, part: Part) -> str:
    longest = LONGEST_RULES if part.field == "rules" else _LONGEST_NAME
    if part.size > longest:
        raise BadInputError(f"The field {part.field} is longer than {longest:,} bytes.")
    if not part.size and part.field != "rules":
        raise BadInputError(f"The field {part.field} is empty. Is its variable set?")
    with body.open("rb") as file:
        file.seek(part.start)
        try:
            return file.read(part.size).decode("utf-8-sig").replace("\0", "\ufffd")
        except UnicodeError:
            raise BadInputError(f"The field {part.field} is not UTF-8 text.") from None
