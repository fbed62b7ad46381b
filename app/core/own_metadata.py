"""What a recompile adds to Triton's metadata, so that a later compile and a written folder keep it."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

OWN_KEY = "tritonscope"
_MOST_WARNINGS = 100


def own_entry(metadata: Mapping[str, Any], name: str) -> dict[str, Any] | None:
    own = metadata.get(OWN_KEY)  # a dump's metadata can hold anything
    return own[name] if isinstance(own, dict) and isinstance(own.get(name), dict) else None


def lasting_warnings(metadata: Mapping[str, Any]) -> dict[str, str]:
    """By the name that each is about."""
    held = islice((own_entry(metadata, "warnings") or {}).items(), _MOST_WARNINGS)
    return {name: str(text)[:5000].encode(errors="replace").decode() for name, text in held}


def edited_stage(metadata: Mapping[str, Any]) -> str | None:
    """The stages before it are those of the kernel that was edited."""
    stage = (own_entry(metadata, "edited") or {}).get("stage")
    return stage if isinstance(stage, str) else None
