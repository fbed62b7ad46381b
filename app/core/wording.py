"""Small pieces of English that messages share."""

import math


def plural(count: int, noun: str) -> str:
    """The form of a regular noun that goes with `count`."""
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(count, noun)}"


def byte_size(size: int) -> str:
    """`24 B`, `1.5 KB`, in units of 1,024."""
    return f"{size:,} B" if size < 1024 else f"{round(size / 1024, 1):,g} KB"


def quantity(amount: float, unit: str) -> str:
    """`1.28 GB`, `907 µs`: three digits, with a decimal prefix."""
    rounded = float(f"{amount:.3g}")
    power = min(max(math.floor(math.log10(rounded) / 3), -3), 5) if rounded > 0 else 0
    return f"{rounded / 1000**power:g} {'nµm kMGTP'[power + 3].strip()}{unit}"


def printable(text: str) -> str:
    """With escapes for line breaks, terminal codes and whatever else does not print."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
