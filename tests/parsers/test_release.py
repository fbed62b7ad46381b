import pytest

from app.compiling.installing import supported_pythons
from app.compiling.toolchains import command_to_get, installed_toolchain
from parsers.release import NEWEST, RELEASES, Quirk, Release


@pytest.mark.triton
def test_the_installed_release_has_a_row():
    assert installed_toolchain().release in RELEASES


def test_each_quirk_ends_between_two_known_releases():
    for quirk in Quirk:
        assert quirk.last in RELEASES
        assert (quirk.holds(quirk.last), quirk.holds(quirk.gone_in), quirk.holds(NEWEST)) == (
            True,
            False,
            False,
        )
    assert [each for each in RELEASES if Quirk.REJECTS_NOINLINE.holds(each)] == [(2, 1)]


def test_a_row_says_what_to_install():
    assert command_to_get(Release((3, 4), (3, 5))) == "tritonscope toolchain add 3.5.1"
    assert supported_pythons("2.1.0") == ["3.11", "3.10", "3.9", "3.8"]
