"""A cubin or an hsaco, as a piece of a build."""

from app.ingest.archives import Member
from app.ingest.pieces import Piece
from parsers.elf import ElfError, binary_kind, read_cubin, read_hsaco
from parsers.quick.facts import BuildFacts


def binary_piece(member: Member) -> Piece | str:
    """The piece, or the reason why this ELF file is not one."""
    kind = binary_kind(member.content)
    if kind is None:
        return "It is a program for the host, such as Triton's launcher."
    try:
        if kind == "cubin":
            cubin = read_cubin(member.content)
            entries, target = list(cubin.kernels), cubin.arch
            threads = cubin.kernels[entries[0]].threads if len(entries) == 1 else None
        else:
            hsaco = read_hsaco(member.content)
            entries, target, threads = list(hsaco.kernels), hsaco.arch or "gfx", None
    except ElfError as error:
        return f"The binary cannot be read: {error}."
    name = entries[0] if len(entries) == 1 else None
    return Piece("binary", member.path, member.digest, BuildFacts(name, target, (threads or 0) // 32 or None))
