"""Cutting plain lines into documents, and the other text between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from app.ingest.unwrap.clean import is_whole_mlir
from app.ingest.unwrap.grammar import ELISION, GRAMMARS, LOG_LINE, PATH_LINE, bare, is_unfinished
from parsers.detect import SURE, Language

WRAPPED = "Long lines were wrapped, and have been joined again by guesswork."
_CUT_OFF = "The text is cut off: its last function or module is not closed."
_LOG_LINE = re.compile(LOG_LINE)
_FENCE = re.compile(r"```|~~~|\"\"\"|'''|\{-#|</?(?:pre|code|details)|// *-+ *//")
_ALIAS = re.compile(r"#(\w+) +=")
_TRAILING_ALIAS = re.compile(r"loc\d*|di_\w+")
_PUBLIC = re.compile(r"(?:\w+\.)?func +public ")
# How the second half of a wrapped MLIR line can start
_CONTINUATION = re.compile(
    r"[:,=*<>(){\]]|->|[#!%]\w[\w.#-]*(?![\w.#-]| +=| *:\d)|tensor<|loc\(|to |attributes |[if]\d+\b"
)
_HEADING = re.compile(r"[A-Za-z]\w*:")  # "PTX:" is prose, though it would do as a label
_LONGEST_GAP = 4  # this many lines of other text in a row end a fragment
_SAMPLE = 2000


@dataclass
class Document:
    """One piece of compiler output, free of its wrapper."""

    language: Language
    text: str
    label: str = ""
    side: str = ""
    is_fragment: bool = False
    is_damaged: bool = False
    only_aliases: bool = False
    sure_lines: int = 0
    strays: int = 0  # lines inside it that do not look like its language
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _dedent(lines: list[str]) -> list[str]:
    if margin := min((_indentation(line) for line in lines if line.strip()), default=0):
        return [line[margin:] for line in lines]
    return lines


class _Open:
    """A document that is being read."""

    def __init__(self, language: Language, lead_in: list[str], label: str) -> None:
        self.grammar = GRAMMARS[language]
        self.document = Document(language, "", label)
        self.lines = lead_in
        self.offered = [*lead_in]  # as written, before any are joined
        self.held: list[str] = []  # lines that belong to it only if more code follows
        self.strangers = 0
        self.depth = self.elisions = self.dropped = 0
        self.opened = self.has_function = self.has_public = self.has_body = self.in_yaml = False
        self.wrapped = self.uses_locations = False
        self.aliases: set[str] = set()

    def is_over_at(self, code: str, language: str | None) -> bool:
        """Whether this line starts the next document."""
        if self.in_yaml or language is None:
            return False
        if language != self.document.language:
            # A few lines look like another language, so inside a body only a header counts.
            theirs = GRAMMARS[language]  # type: ignore[index]
            inside = self.depth > 0 and not self.strangers and self.grammar.possible.match(code)
            return not inside or bool(theirs.opener.match(code))
        if self.grammar.opener.match(code):
            return self.opened or self.has_body
        if language != "mlir":
            return False
        if alias := _ALIAS.match(code):
            follows = self.uses_locations and _TRAILING_ALIAS.fullmatch(alias[1])
            return alias[1] in self.aliases or (self.has_body and not follows)
        return self.depth <= 0 and (self.opened or (self.has_public and bool(_PUBLIC.match(code))))

    def offer(self, line: str, code: str, is_sure: bool) -> bool:
        """Take the line, or hold it. False where the document has ended."""
        self.offered += [line] * (not (_FENCE.match(code) or PATH_LINE.match(code)))
        if self.in_yaml and not _FENCE.match(code):
            self._take(line, code)
        elif not code or self._is_remark(code) or ELISION.match(code):
            self.held.append(line)
        elif _FENCE.match(code) or PATH_LINE.match(code):
            return False
        elif not is_sure and self._continues(line, code):
            self._continue(line, code)
        elif is_sure or (self.grammar.possible.match(code) and self._expects_more(code)):
            self.document.sure_lines += is_sure
            self._take(line, code)
        elif _LOG_LINE.match(code) and (self.depth > 0 or self.opened):
            self.held.append(line)
        else:
            self.held.append(line)
            self.strangers += 1
            return self.depth > 0 and (self.has_function or self.strangers <= _LONGEST_GAP)
        return True

    def _is_remark(self, code: str) -> bool:
        if self.document.language in ("llir", "amdgcn"):
            return code[0] == ";" and not code.startswith("; ModuleID")
        return code.startswith("//") and not _FENCE.match(code)

    def _expects_more(self, code: str) -> bool:
        if self.document.language == "mlir" and self.depth <= 0 and self.opened:
            return code[0] == "#"
        return not self.strangers or code[0] in "%}."

    def _continues(self, line: str, code: str) -> bool:
        if self.document.language != "mlir" or self.held or not self.lines:
            return False
        if code[0] in "}^" and not code.startswith(("}>", "},")):
            return False
        may_go_on = self.depth > 0 or not (self.opened or code.startswith((">>>", "(")))
        return bool(may_go_on and _CONTINUATION.match(code)) or is_unfinished(self.lines[-1][-_SAMPLE:])

    def _continue(self, line: str, code: str) -> None:
        """People indent the rest of an op that they break, but for a closing bracket. Mailers do not."""
        last = self.lines[-1]
        if (
            _indentation(line) <= min(_indentation(last[:_SAMPLE]), _indentation(self.lines[0]))
            and len(last) < 1 << 16
            and code[0] not in ")]"
        ):
            self.depth -= self._nesting(last)
            line, self.wrapped = f"{self.lines.pop().rstrip()} {line.lstrip()}", True
        self.lines.append(line)
        self.depth += self._nesting(line)

    def _nesting(self, line: str) -> int:
        if self.document.language in ("amdgcn", "sass") or ("{" not in line and "}" not in line):
            return 0
        code = bare(line, self.document.language)
        return code.count("{") - code.count("}")

    def _keep_held(self) -> None:
        for line in self.held:
            if ELISION.match(code := line.strip()[:_SAMPLE]):
                self.elisions += 1
            elif _LOG_LINE.match(code):
                self.dropped += 1
                continue
            self.lines.append(line)
        self.document.strays += self.strangers
        self.held, self.strangers = [], 0

    def _take(self, line: str, code: str) -> None:
        if self.held:
            self._keep_held()
        self.lines.append(line)
        self.depth += self._nesting(line)
        if self.document.language == "amdgcn" and "amdgpu_metadata" in code:
            self.in_yaml = code.startswith(".amdgpu_metadata")
        if alias := _ALIAS.match(code):
            self.aliases.add(alias[1])
        elif self.grammar.opener.match(code):
            self.opened = True
        elif self.document.language == "mlir" or self.has_function:
            self.has_body = True
        self.uses_locations = self.uses_locations or "loc(" in line
        if self.grammar.function.match(code):
            self.has_function = True
            self.has_public = self.has_public or bool(_PUBLIC.match(code))

    def _keep_closing_remarks(self) -> None:
        count = 0
        for number, line in enumerate(self.held, 1):
            code = line.strip()[:_SAMPLE]
            if code and (ELISION.match(code) or not self._is_remark(code)):
                break
            count = number if code else count
        self.lines += self.held[:count]
        del self.held[:count]

    def close(self, is_followed: bool = False) -> tuple[Document, list[str]]:
        """The document, and the held lines that are not its own. Comments go with a document that follows."""
        if not is_followed:
            self._keep_closing_remarks()
        rest = self.held
        ends_in_elision = bool(ELISION.match(next(filter(None, map(str.strip, rest)), "")[:_SAMPLE]))
        if self.document.language == "amdgcn":  # its statistics follow the code, as comments
            while rest and rest[0].lstrip().startswith(";"):
                self.lines.append(rest.pop(0))
        document = self.document
        document.text = "\n".join(_dedent(self.lines)) + "\n"
        document.is_fragment = not self.has_function
        document.only_aliases = bool(self.aliases) and not (self.has_body or self.opened)
        is_cut = self.has_function and (self.depth > 0 or (document.language == "amdgcn" and self.in_yaml))
        if document.is_fragment:
            document.warnings.append(
                f"The {self.grammar.title} is a fragment: it names no kernel, and lacks what came around it."
            )
        if self.elisions or (ends_in_elision and not is_cut and self.has_function and not self.opened):
            document.warnings.append(
                f"Parts of the {self.grammar.title} were left out, where it has `...` or the like."
            )
        document.warnings += [_CUT_OFF] * is_cut + [WRAPPED] * self.wrapped
        document.is_damaged = document.is_fragment or self.depth != 0 or document.sure_lines < 2
        if document.language == "mlir" and (document.warnings or document.strays):
            written = "\n".join(_dedent(self.offered[: -len(rest) or None])) + "\n"
            if is_whole_mlir(written):
                return Document("mlir", written, document.label, sure_lines=len(self.offered)), rest
        if self.dropped:
            document.notices.append(
                f"Log lines inside the {self.grammar.title} were left out: {self.dropped}."
            )
        return document, rest


def _lead_in(language: Language, between: list[str]) -> list[str]:
    """Move the comments and directives just above a document's first sure line out of `between`."""
    pattern = GRAMMARS[language].lead_in
    start = first = len(between)
    while start and (not (code := between[start - 1].strip()[:_SAMPLE]) or pattern.match(code)):
        start -= 1
        if _HEADING.fullmatch(code):
            break
        first = start if code else first
    lead_in = between[first:]
    del between[first:]
    return lead_in


def _label(between: list[str]) -> str:
    visible = [code for line in between[-6:] if (code := line.strip()) and not _FENCE.match(code)]
    path = PATH_LINE.match(visible[-1][:_SAMPLE]) if visible else None
    return path[1] if path else ""


def segments(lines: list[str]) -> Iterator[Document | str]:
    """Documents, and each line of the other text, in order."""
    current: _Open | None = None
    between: list[str] = []
    for line in lines:
        code = line.strip()[:_SAMPLE]
        sure = SURE.match(code)
        language = sure and sure.lastgroup
        if current is not None:
            is_over = current.is_over_at(code, language)
            if not is_over and current.offer(line, code, language == current.document.language):
                continue
            was_held = not is_over and bool(current.held) and current.held[-1] is line
            document, between = current.close(is_over)
            yield document
            current = None
            if was_held:
                continue
        if language not in GRAMMARS:
            between.append(line)
            continue
        lead_in = _lead_in(language, between)
        current = _Open(language, lead_in, _label(between))
        current.has_function = any(current.grammar.function.match(above.strip()) for above in lead_in)
        current.offer(line, code, True)
        yield from between
        between = []
    if current is not None:
        document, between = current.close()
        yield document
    yield from between
