import bz2
import gzip
import io
import lzma
import re
import tarfile
import unicodedata
import zipfile

import pytest
import zstandard

from app.core.errors import BadInputError, OverLimitError
from tests.ingest.inputs import folder_files, read, stage_text, texts
from tests.support import FIXTURES

FILES = folder_files("3.9-sm_80-add", "cache/one")
COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "zst": zstandard.compress,
}


def tar(files, special=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, kind, target in special:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tar", *COMPRESS])
def test_an_archive_gives_what_its_folder_gives(kind):
    packed = zipped(FILES) if kind == "zip" else COMPRESS.get(kind, bytes)(tar(FILES))
    ingested = read(packed)
    assert ingested.kernels == read(FILES).kernels
    assert {path: ingested.read_blob(digest) for path, digest in ingested.files} == FILES


@pytest.mark.parametrize("kind", COMPRESS)
def test_a_single_compressed_file_keeps_its_inner_extension(kind):
    text = stage_text("3.9-sm_80-add", "source")
    assert texts(read({f"k.source.{kind}": COMPRESS[kind](text.encode())})) == [{"source": text}]


def test_archives_beside_each_other_or_nested_keep_their_members_apart():
    both = {"a.zip": zipped(FILES), "b.tar.gz": gzip.compress(tar(FILES))}
    for upload in (both, zipped(both)):
        assert [kernel.path for kernel in read(upload).kernels] == ["a.zip/cache/one", "b.tar.gz/cache/one"]


def test_clutter_is_listed_and_changes_nothing():
    clutter = {
        "__MACOSX/cache/one/._vector_add.ptx": b"\x00\x05\x16\x07",
        "cache/.DS_Store": b"\x00\x00\x00\x01Bud1",
        "cache/one/lock": b"",
        "cache/one/__grp__vector_add.json": b'{"child_paths": {}}',
        "cache/two/launcher.so": b"\x7fELF\x02\x01" + bytes(64),
        "cache/notes.md": b"# Notes\n",
        "cache/plot.png": b"\x89PNG\r\n\x1a\n" + bytes(64),
    }
    ingested = read(zipped(FILES | clutter))
    assert (ingested.kernels, ingested.warnings) == (read(FILES).kernels, ())
    assert {skipped.path for skipped in ingested.skipped} == set(clutter)
    assert len({skipped.reason for skipped in ingested.skipped}) == 6


def test_member_names_are_only_labels(tmp_path):
    ptx = FILES["cache/one/vector_add.ptx"]
    members = {"../../up.ptx": ptx, f"{tmp_path}/absolute.ptx": ptx, "C:\\dump\\K.PTX": ptx}
    ingested = read(tar(members, [("link.ptx", tarfile.SYMTYPE, str(tmp_path / "secret.ptx"))]))
    assert [path for path, _ in ingested.files] == ["up.ptx", f"{tmp_path}/absolute.ptx"[1:], "dump/K.PTX"]
    assert [skipped.path for skipped in ingested.skipped] == ["link.ptx"]
    assert list(tmp_path.iterdir()) == []


def test_a_hard_link_is_the_member_that_it_names():
    packed = tar({"a/k.ptx": FILES["cache/one/vector_add.ptx"]}, [("b/k.ptx", tarfile.LNKTYPE, "a/k.ptx")])
    assert [kernel.path for kernel in read(packed).kernels] == ["a", "b"]


@pytest.mark.parametrize("pack", [zipped, tar, lambda files: gzip.compress(tar(files)), dict])
@pytest.mark.parametrize(
    ("limit", "enough", "message"),
    [
        ("max_files", len(FILES), "more than 6 files"),
        ("max_unpacked_bytes", sum(map(len, FILES.values())), "unpacks to more than"),
        ("max_file_bytes", max(map(len, FILES.values())), "limit for one file"),
    ],
)
def test_each_limit_is_exact_and_named(pack, limit, enough, message):
    assert len(read(pack(FILES), **{limit: enough}).kernels) == 1
    with pytest.raises(OverLimitError, match=f"{message}.*TRITONSCOPE_{limit.upper()}"):
        read(pack(FILES), **{limit: enough - 1})


def test_nesting_is_limited():
    nested = zipped({"inner.zip": zipped({"core.tar": tar(FILES)})})
    assert len(read(nested).kernels) == 1
    with pytest.raises(OverLimitError, match=r"nested more than 2 deep at inner\.zip/core\.tar"):
        read(nested, max_archive_depth=2)


def test_a_stream_that_declares_no_size_is_stopped_at_the_limit():
    with pytest.raises(OverLimitError, match="larger than 1 MiB"):
        read(gzip.compress(b"x" * (8 << 20)), max_file_bytes=1 << 20)


def test_a_tar_header_cannot_claim_unbounded_memory():
    with pytest.raises(BadInputError, match="header is too long"):
        read(gzip.compress(tar({"n" * (4 << 20): b""})))


@pytest.mark.parametrize(
    "packed",
    [zipped(FILES), tar(FILES), gzip.compress(tar(FILES)), lzma.compress(tar(FILES))],
    ids=["zip", "tar", "gz", "xz"],
)
def test_a_cut_off_archive_is_refused_alone_and_reported_among_others(packed):
    cut = packed[: len(packed) // 2]
    with pytest.raises(BadInputError, match="damaged or cut-off archive"):
        read(cut)
    assert "broken is a damaged" in read({"broken": cut, **FILES}).warnings[0]


@pytest.mark.parametrize("into_header", [0, 1, 300])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_tar_that_stops_at_a_header_keeps_what_is_whole_and_says_so(into_header, compress):
    packed = tar(FILES | folder_files("3.9-sm_80-strided", "cache/two"))
    ingested = read(compress(packed[: packed.index(b"cache/two") + into_header]))
    assert ingested.kernels == read(FILES).kernels
    assert ["cut-off archive" in warning for warning in ingested.warnings] == [True]
    assert read(packed).warnings == ()


def _zipped_without_the_flag(files):
    stand_ins = {name: re.sub(rb"[^ -~]", b"?", name.encode()) for name in files}
    packed = zipped({stand_ins[name].decode(): content for name, content in files.items()})
    for name, stand_in in stand_ins.items():
        packed = packed.replace(stand_in, name.encode())
    return packed


@pytest.mark.parametrize("pack", [dict, tar, zipped, _zipped_without_the_flag])
@pytest.mark.parametrize(("compiled", "sent"), [("NFC", "NFC"), ("NFC", "NFD"), ("NFD", "NFC")])
def test_a_source_with_an_accent_in_its_name_is_found(pack, compiled, sent):
    escaped = "".join(f"\\{byte:02X}" for byte in unicodedata.normalize(compiled, "mod\u00e8le.py").encode())
    files = {
        "k.ttgir": stage_text("3.9-sm_80-add", "ttgir").replace("vector_add.py", escaped).encode(),
        unicodedata.normalize(sent, "mod\u00e8le.py"): (FIXTURES / "kernels/vector_add.py").read_bytes(),
    }
    ingested = read(pack(files))
    assert (ingested.skipped, [name for name, _ in ingested.files]) == ((), ["k.ttgir", "mod\u00e8le.py"])
    assert ingested.kernels[0].sources[0].digest


def test_a_source_is_found_in_a_zip_with_windows_code_page():
    files = {
        "k.ttgir": stage_text("3.9-sm_80-add", "ttgir").replace("vector_add.py", "mod\\C3\\A8le.py").encode(),
        "mod_le.py": (FIXTURES / "kernels/vector_add.py").read_bytes(),
    }
    ingested = read(zipped(files).replace(b"mod_le.py", "mod\u00e8le.py".encode("cp437")))
    assert ingested.kernels[0].sources[0].digest
