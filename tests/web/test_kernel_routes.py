import pytest

from app.core import nvidia_tools
from app.core.errors import UnavailableError
from app.core.kernel import Kernel
from tests.support import FIXTURES
from tests.web.views import EXAMPLES, HOSTILE

TTGIR = (EXAMPLES / "vector_add/vector_add.ttgir").read_text()
PYTHON = EXAMPLES / "kernels/vector_add.py"


def test_a_kernel_tells_its_stages_and_counts(client, vector_add):
    kernel = client.get(f"/api/v1/kernels/{vector_add}").json()

    facts = {
        name: kernel[name] for name in ("name", "path", "target", "triton_version", "num_warps", "warnings")
    }
    assert facts == {
        "name": "vector_add",
        "path": "vector_add",
        "target": "sm_90a",
        "triton_version": "3.9.0",
        "num_warps": 4,
        "warnings": [],
    }
    assert kernel["sources"] == [
        {"id": 0, "path": "/home/user/project/kernels/vector_add.py", "available": True, "problem": None}
    ]
    assert kernel["stages"]["ttgir"]["lines"] == 47
    assert kernel["stages"]["ttgir"]["counts"]["tt.load"] == 2
    assert kernel["stages"]["ptx"]["counts"]["ld.global.v4.b32"] == 4


def test_a_parsers_warning_names_its_stage_and_line(client, store_kernel):
    kernel = store_kernel(TTGIR.replace("%live = tt.splat", "%live = = ?? tt.splat"))

    warnings = client.get(f"/api/v1/kernels/{kernel}").json()["warnings"]

    assert any(warning.startswith("ttgir line 15: ") for warning in warnings)
    assert 15 in [
        each["line"] for each in client.get(f"/api/v1/kernels/{kernel}/stages/ttgir/warnings").json()
    ]


def test_a_cubin_that_resists_is_a_notice_and_costs_only_the_sass(client, vector_add, monkeypatch):
    def refuse(_):
        raise UnavailableError("nvdisasm does not know this cubin.")

    monkeypatch.setattr(nvidia_tools, "find_tool", lambda name: name)
    monkeypatch.setattr(nvidia_tools, "disassemble", refuse)
    kernel = client.get(f"/api/v1/kernels/{vector_add}").json()

    assert list(kernel["stages"]) == ["source", "ttir", "ttgir", "llir", "ptx"]
    assert kernel["warnings"] == []
    assert "nvdisasm does not know this cubin." in kernel["notices"]


def test_opening_a_kernel_reads_only_the_stages_on_show(client, vector_add, monkeypatch):
    read, real = set(), Kernel.text
    monkeypatch.setattr(Kernel, "text", lambda kernel, stage: read.add(stage) or real(kernel, stage))
    stages = f"/api/v1/kernels/{vector_add}/stages"

    assert client.get(f"/api/v1/kernels/{vector_add}/summary").status_code == 200
    assert read == set()
    assert client.get(f"/kernels/{vector_add}").status_code == 200  # prepares them once the page is sent
    for stage in ("python", "ttgir", "ptx"):
        for route in ("outline", "window"):
            assert client.get(f"{stages}/{stage}/{route}").status_code == 200
    assert read == {"ttgir", "ptx"}


def test_text_comes_back_as_it_was_written(client, vector_add):
    stages = f"/api/v1/kernels/{vector_add}/stages"

    assert client.get(f"{stages}/ttgir/text").text == TTGIR
    download = client.get(f"{stages}/python/text", params={"download": True})
    assert download.text == PYTHON.read_text()
    assert download.headers["content-type"] == "text/plain; charset=utf-8"
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''vector_add.py"


def test_a_hostile_name_stays_text_in_the_page_and_the_download(client, store_kernel):
    kernel = store_kernel(TTGIR.replace("@vector_add", f'@"{HOSTILE}"'))

    page = client.get(f"/kernels/{kernel}").text
    header = client.get(f"/api/v1/kernels/{kernel}/stages/ttgir/text?download=true").headers[
        "content-disposition"
    ]

    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert "%3Cimg%20src%3Dx" in header


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("amdgcn/text", 404, "has no amdgcn stage"),
        ("python/text?file=7", 404, "no Python file 7"),
        ("ttgir/lines/900/description", 404, "47 lines"),
        ("ttgir/window?count=100000", 422, "count"),
        ("cobol/outline", 422, "stage"),
    ],
)
def test_a_refusal_names_its_cause(client, vector_add, route, status, cause):
    reply = client.get(f"/api/v1/kernels/{vector_add}/stages/{route}")

    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_a_missing_python_file_lists_its_lines_and_can_be_attached(client, store_kernel):
    route = f"/api/v1/kernels/{store_kernel(TTGIR)}"

    outline = client.get(f"{route}/stages/python/outline").json()
    (summary,) = client.get(f"{route}/stages/python/window?start=9&count=1").json()["lines"]
    assert (outline["available"], outline["lines"], outline["noise"]) == (False, 11, [[1, 5]])
    assert summary == [["comment", "tt.load, tt.splat, tt.addptr"]]
    assert client.get(f"{route}/stages/python/text").status_code == 404

    wrong = client.put(f"{route}/sources/0", content=(FIXTURES / "kernels/matmul.py").read_bytes())
    assert wrong.status_code == 422
    assert "not the file that was compiled" in wrong.json()["detail"]

    assert client.put(f"{route}/sources/0", content=PYTHON.read_bytes()).json()["sources"][0]["available"]
    assert client.get(f"{route}/stages/python/text").text == PYTHON.read_text()


def test_an_absurd_line_number_does_not_become_a_huge_listing(client, store_kernel):
    kernel = store_kernel(TTGIR.replace('vector_add.py":11:5', 'vector_add.py":999999999:5'))

    assert client.get(f"/api/v1/kernels/{kernel}/stages/python/outline").json()["lines"] == 11
