"""Small pieces of English that messages share."""


def plural(count: int, noun: str) -> str:
    """The form of a regular noun that goes with `count`."""
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(count, noun)}"


def printable(text: str) -> str:
    """With escapes for line breaks, terminal codes and whatever else does not print."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
