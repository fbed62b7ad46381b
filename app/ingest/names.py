"""What a file's path says about its stage and its build. A path is only ever a hint."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from app.core.manifest import STAGES

_WORDS = "|".join([*STAGES, "cubin", "hsaco", "mlir", "llvm", "ll", "asm", "ir", "json", "metadata"])
_WRAPPER_SUFFIX = re.compile(r"(?:\.(?:txt|text|log|md|mlir|out|s))+$")
# kernel.ttgir, kernel_ptx, ptx-dump
_STAGE_WORD = re.compile(rf"(?:^|[-_. ])(?:{_WORDS})s?(?=$|[-_. ])")
# 32 or 64 hex digits, 43 of base64url, 52 of base32
_HASH = re.compile(r"[0-9a-f]{32}|[0-9a-f]{64}|(?=.*[A-Z])(?=.*[a-z])[\w-]{43}|[A-Z2-7]{52}")


def extension(path: str) -> str:
    """ "ttgir" for k.ttgir, K.TTGIR and k.ttgir.txt."""
    return _WRAPPER_SUFFIX.sub("", posixpath.basename(path).lower()).rpartition(".")[2]


def stem(path: str) -> str:
    """The file's name without the parts that tell one stage of a build from another."""
    return _STAGE_WORD.sub("", _WRAPPER_SUFFIX.sub("", posixpath.basename(path).lower())).strip("-_. ")


def build_folder(path: str) -> str:
    """The file's folder, spelled so that ttgir/sm75 and ptx/sm75 are the same one."""
    parts = posixpath.dirname(path).split("/")
    kept = (part if _HASH.fullmatch(part) else _STAGE_WORD.sub("", part).strip("-_ ") for part in parts)
    return "/".join(filter(None, kept))


def shared_length(paths: Sequence[Sequence[str]]) -> int:
    """How many leading parts all the paths have in common."""
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))


@lru_cache(maxsize=256)
def hash_folder(path: str) -> str | None:
    """The name of the file's folder, where Triton made that name from the build's hash."""
    folder = posixpath.basename(posixpath.dirname(path))
    return folder if _HASH.fullmatch(folder) else None
