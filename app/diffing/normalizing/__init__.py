"""From a parsed stage to the code that is compared. Each language has its own ideas of noise."""

from app.diffing.code import Code
from app.diffing.normalizing.helpers import demangle
from app.diffing.normalizing.llvm import normalize_llvm
from app.diffing.normalizing.machine import normalize_amdgcn, normalize_sass
from app.diffing.normalizing.mlir import normalize_mlir
from app.diffing.normalizing.ptx import normalize_ptx
from app.diffing.normalizing.text import normalize_python
from app.diffing.options import DiffOptions
from parsers.amdgcn import Amdgcn
from parsers.documents import Document
from parsers.llvm import Llvm
from parsers.mlir import Module
from parsers.ptx import Ptx
from parsers.sass import Sass


def normalize(document: Document, options: DiffOptions) -> Code:
    code = _by_language(document, options)
    if options.ignores("labels"):
        demangle(code, document)
    return code


def _by_language(document: Document, options: DiffOptions) -> Code:
    match document:
        case Module():
            return normalize_mlir(document, options)
        case Llvm():
            return normalize_llvm(document, options)
        case Ptx():
            return normalize_ptx(document, options)
        case Sass():
            return normalize_sass(document, options)
        case Amdgcn():
            return normalize_amdgcn(document, options)
        case _:
            return normalize_python(document, options)
