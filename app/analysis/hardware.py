"""Earlier names of what is now in `parsers.targets`."""

from parsers.targets import SECTOR_BYTES as SECTOR_BYTES
from parsers.targets import Architecture, parse_target


def compute_capability(target: str | None) -> int | None:
    return parse_target(target).capability or None


def architecture_of(target: str | None) -> Architecture | None:
    return parse_target(target).architecture


def same_family(target: str | None) -> tuple[Architecture, ...]:
    return parse_target(target).comparable()
