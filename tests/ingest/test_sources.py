import textwrap

import pytest

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.ingest import attach_source
from app.ingest.disk import ingest_paths
from tests.ingest.inputs import DUMPS, folder_files, read, stage_text
from tests.support import FIXTURES

COMPILED_AT = "/home/user/project/kernels/vector_add.py"
PYTHON = (FIXTURES / "kernels/vector_add.py").read_text()
ALL_PYTHON = {f"kernels/{path.name}": path.read_bytes() for path in (FIXTURES / "kernels").glob("*.py")}


def own_source(python_files, case="3.9-sm_80-add"):
    ingested = read(folder_files(case, "cache") | python_files)
    (kernel,) = ingested.kernels
    source = kernel.sources[0]
    return source.digest and ingested.read_blob(source.digest).decode(), kernel.warnings


@pytest.mark.parametrize("case", sorted(path.name for path in DUMPS.iterdir() if path.name[:3] != "2.0"))
def test_every_release_finds_its_python(case):
    text, warnings = own_source(ALL_PYTHON, case)
    assert (text.encode() in ALL_PYTHON.values(), warnings) == (True, ())


def test_a_missing_file_is_listed_without_a_warning():
    (kernel,) = read(folder_files("3.9-sm_80-add")).kernels
    assert [(source.path, source.digest) for source in kernel.sources] == [(COMPILED_AT, None)]
    assert kernel.warnings == ()


def test_the_longest_suffix_wins():
    files = {"old/vector_add.py": PYTHON + "# old\n", "project/kernels/vector_add.py": PYTHON}
    assert own_source(files) == (PYTHON, ())


def test_a_tie_shows_line_numbers_only_unless_the_files_are_equal():
    text, (warning,) = own_source({"a/vector_add.py": PYTHON, "b/vector_add.py": PYTHON + "# b\n"})
    assert (text, "a/vector_add.py and b/vector_add.py both fit" in warning) == (None, True)
    assert own_source({"a/vector_add.py": PYTHON, "b/vector_add.py": PYTHON}) == (PYTHON, ())


@pytest.mark.parametrize("case", ["3.9-sm_80-add", "2.2-sm_90-add"])
@pytest.mark.parametrize(
    ("edited", "cause"),
    [
        ("# A new first line\n" + PYTHON, "line 6 should be the `def`"),
        (PYTHON.replace("def vector_add", "def vector_sum"), "line 6 should be the `def`"),
        (PYTHON.replace("    x = ", "    # Both inputs\n    x = "), "has no expression"),
        (PYTHON.rpartition("    tl.store")[0].rstrip(), "the file ends before that"),
    ],
    ids=["moved", "renamed", "line added inside", "cut"],
)
def test_a_file_that_changed_since_the_compile_is_not_shown(case, edited, cause):
    text, (warning,) = own_source({"vector_add.py": edited}, case)
    assert (text, cause in warning) == (None, True)


def test_a_nested_kernel_and_a_windows_file_still_fit():
    head, kernel = PYTHON.split("\n@triton.jit")
    nested = head + "def make():\n" + textwrap.indent("@triton.jit" + kernel, "    ")
    assert own_source({"vector_add.py": nested.replace("\n", "\r\n").encode("utf-8-sig")}) == (nested, ())


@pytest.mark.parametrize(("edit", "is_shown"), [("", True), ("    # Added for the report\n", False)])
def test_a_function_pasted_with_its_ir_is_the_source_where_it_fits(edit, is_shown):
    function = PYTHON[PYTHON.index("@triton.jit") :].replace("    live", f"{edit}    live", 1)
    ingested = read(f"Mine:\n```python\n{function}```\ngives\n```\n{stage_text('3.9-sm_80-add', 'ttgir')}```")
    (kernel,) = ingested.kernels
    lines = kernel.sources[0].digest and ingested.read_blob(kernel.sources[0].digest).decode().split("\n")[5:]
    assert (lines, kernel.warnings) == (PYTHON.split("\n")[5:] if is_shown else None, ())


def test_escaped_paths_in_locations_are_matched():
    ttir = stage_text("3.9-sm_80-add", "ttir").replace(COMPILED_AT, "C:\\\\Zo\\C3\\AB\\\\vector_add.py")
    (source,) = read({"k.ttir": ttir, "vector_add.py": PYTHON}).kernels[0].sources
    assert (source.path, bool(source.digest)) == ("C:\\Zoë\\vector_add.py", True)


@pytest.mark.parametrize("name", ["vector_add.py", "secret.txt"])
def test_only_the_command_line_opens_a_path_and_only_for_python(tmp_path, name):
    (tmp_path / name).write_text(PYTHON)
    ttir = stage_text("3.9-sm_80-add", "ttir").replace(COMPILED_AT, str(tmp_path / name))
    (tmp_path / "k.ttir").write_text(ttir)
    assert read(ttir).kernels[0].sources[0].digest is None
    ingested = ingest_paths([tmp_path / "k.ttir"], Settings())
    assert bool(ingested.kernels[0].sources[0].digest) == (name == "vector_add.py")
    assert (f"sources{tmp_path}/{name}" in dict(ingested.files)) == (name == "vector_add.py")


def test_a_path_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(BadInputError, match="nowhere does not exist"):
        ingest_paths([tmp_path / "nowhere"], Settings())


@pytest.mark.parametrize("name", ["vector_add.py", "saved as.py", COMPILED_AT])
def test_a_dropped_file_is_checked_and_replaces_the_warning(name):
    ingested = read(folder_files("3.9-sm_80-add") | {"vector_add.py": "\n" + PYTHON})
    kernel = Kernel(ingested.kernels[0], ingested.read_blob)
    with pytest.raises(BadInputError, match="line 6 should be the `def` of vector_add"):
        attach_source(kernel, name, b"\n" + PYTHON.encode())
    attached = attach_source(kernel, name, PYTHON.encode())
    assert (attached.source_text(0), attached.manifest.warnings) == (PYTHON, ())
    assert attached.text("ptx") == kernel.text("ptx")


@pytest.mark.parametrize(
    ("case", "stage"), [("3.9-sm_80-add", "llir"), ("3.9-sm_80-add", "ptx"), ("3.9-gfx942-add", "amdgcn")]
)
def test_a_late_stage_alone_checks_the_def_line(case, stage):
    for python, is_shown in ((PYTHON, True), ("\n" + PYTHON, False)):
        (kernel,) = read({f"k.{stage}": stage_text(case, stage), "vector_add.py": python}).kernels
        assert (kernel.sources[0].digest is not None, not kernel.warnings) == (is_shown, is_shown)


def test_one_line_that_ptx_puts_in_the_wrong_file_does_not_hide_the_source():
    ptx = stage_text("2.2-sm_90-add", "ptx").replace(".loc\t1 8 17", ".loc\t1 256 36")
    assert read({"k.ptx": ptx, "vector_add.py": PYTHON}).kernels[0].sources[0].digest is not None
