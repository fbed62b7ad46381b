"""The buttons for an override and for a reproducer, in a browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.compiling.support import needs_triton_3_9
from tests.tuning.taking_home import ASSEMBLY, python

pytestmark = pytest.mark.triton


@needs_triton_3_9
def test_only_an_edited_kernel_has_the_button(api, page):
    kernel = api.kernel("3.9-sm_80-add")
    page.goto(f"/kernels/{api.edit(kernel, 'ttgir', 'arith.addf', 'arith.mulf')}")
    page.get_by_role("button", name="Use it in your program").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download override.zip").click()
    assert b"edited.ttgir" in download.value.path().read_bytes()
    page.goto(f"/kernels/{kernel}?tab=run")
    expect(page.locator("[data-section=reproduce]")).to_be_attached()
    expect(page.locator("[data-section=override]")).to_have_count(0)


def test_a_failed_edit_offers_a_reproducer_of_the_assemblers_own_error(api, page, tmp_path):
    page.goto(f"/kernels/{api.kernel(ASSEMBLY.replace('nosuch', 'abs'))}")
    page.get_by_role("button", name="Edit", exact=True).click()
    expect(page.locator(".editor-input")).to_have_value(re.compile("abs"))
    page.locator(".editor-input").fill(ASSEMBLY)
    page.get_by_role("button", name="Compile", exact=True).click()
    page.get_by_role("button", name="Reproducer for a bug report").click(timeout=120_000)
    with page.expect_download(timeout=200_000) as download:
        page.get_by_role("link", name="Download reproducer.zip").click(timeout=200_000)
    shutil.unpack_archive(download.value.path(), tmp_path, "zip")
    shrunk = (tmp_path / "reproducer/crash.ttgir").read_text()
    assert [each for each in ("nosuch", "tt.load", "tt.addptr", "math.exp") if each in shrunk] == ["nosuch"]
    assert "nosuch" in python(tmp_path / "reproducer/reproduce.py", TRITON_CACHE_DIR=tmp_path).stderr
