"""A module with several kernels. Triton writes none, but tests, bug reports and nvcc do."""

import re
from collections.abc import Sequence
from dataclasses import replace

from app.ingest.unwrap.segments import Document
from parsers.quick.facts import mlir_kernel_spans

_PTX_ENTRY = re.compile(r"^(?:\.\w+ +)?\.entry ", re.MULTILINE)
_MOST_COPIED = 32 << 20


def _spans(document: Document) -> Sequence[tuple[int, int]]:
    text, spans, offset = document.text, [], 0
    if document.language != "ptx" or text.count(".entry ") < 2:
        return mlir_kernel_spans(text) if document.language == "mlir" else []
    while (entry := _PTX_ENTRY.search(text, offset)) and (end := text.find("\n}", entry.end())) >= 0:
        offset = text.index("\n", end + 1)
        spans.append((entry.start(), offset))
    return spans


def later_kernels(document: Document) -> list[Document]:
    """A document stands for its first kernel. Each later one gets a copy with the others' lines blank."""
    text = document.text
    if len(spans := _spans(document)) < 2:
        return []
    holds = f"The text holds {len(spans)} kernels"
    kept_spans = spans[1 : 1 + _MOST_COPIED // len(text)]
    document.notices.append(f"{holds}, and the facts here are about the first.")
    if len(kept_spans) + 1 < len(spans):
        document.warnings.append(f"{holds}, and only the first {len(kept_spans) + 1} are listed.")
    copies = []
    for kept in kept_spans:
        parts, offset = [], 0
        for begin, end in (span for span in spans if span != kept):
            parts += [text[offset:begin], "\n" * text.count("\n", begin, end)]
            offset = end
        copy, notice = "".join(parts) + text[offset:], f"{holds}. The others' lines are blank here."
        copies.append(replace(document, text=copy, warnings=[*document.warnings], notices=[notice]))
    return copies
