"""Helper functions. Each release mangles their module, types and constants into the name in its own way."""

import re
from collections import Counter
from functools import partial

from app.diffing.code import Code, reshaped
from app.diffing.normalizing.text import shielded
from app.diffing.options import DEFAULT_OPTIONS
from parsers.documents import Document, Listing
from parsers.mlir import Module
from parsers.ptx import Ptx
from parsers.sass import Sass

_PRIVATE = re.compile(r'\.func private @"?((?<=")[^"\n]++|[\w$.]++).*\{$', re.MULTILINE)
_MODULE = re.compile(r".*(?:\.|_\$_)")  # PTX writes a dot as _$_
_MOST_HELPERS = 200  # the pattern's cost grows with them; any more are compared by name


def demangle(code: Code, document: Document) -> None:
    """Calls each helper by its Python name, with a number that keeps its specializations apart."""
    plain: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for name in [each for each in _defined(document) if "__" in each[1:]][:_MOST_HELPERS]:
        own = _MODULE.sub("", name[: name.index("__", 1)])
        seen[own] += 1
        quoted = f'"{name}"'
        spellings = (name, quoted, shielded(quoted, "//", DEFAULT_OPTIONS))
        plain |= dict.fromkeys(spellings, f"\ue000{own}\ue000{seen[own]}\ue000")
    if plain:
        pattern = re.compile("|".join(map(re.escape, sorted(plain, key=len, reverse=True))))
        renamed, respell = partial(pattern.sub, lambda match: plain[match[0]]), code.respell
        code.shapes = reshaped(renamed, code.shapes)
        code.respell = lambda token: renamed(respell(token))


def _defined(document: Document) -> list[str]:
    """A function from outside has nothing but its name to tell it by."""
    if isinstance(document, Module):
        return _PRIVATE.findall(document.text)
    if isinstance(document, Sass):  # where a helper is a label inside the kernel
        return re.findall(rf"\n\${re.escape(document.entry_name or '')}\$([\w$.]++):", document.text)
    if not isinstance(document, Listing) or (isinstance(document, Ptx) and ".func" not in document.text):
        return []
    return [each.name for each in document.functions if not each.is_entry]
