import json
import shutil

import pytest

from tests.analysis.conftest import client, kernel_at, workspace
from tests.support import FIXTURES

__all__ = ["client", "kernel_at", "workspace"]


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Builds by Triton 3.6, with their times and profiles on an H200: see benchmarks/verdicts.py."""
    folder = tmp_path_factory.mktemp("verdicts")
    shutil.unpack_archive(FIXTURES / "verdicts.tar.xz", folder)
    return folder


@pytest.fixture(scope="session")
def measured(recorded):
    return {
        row["case"]: row for row in map(json.loads, (recorded / "measured.jsonl").read_text().splitlines())
    }


@pytest.fixture
def route(upload, recorded):
    return lambda case: f"/api/v1/kernels/{upload(recorded / case)['kernels'][0]['id']}"


@pytest.fixture
def judge(client):
    def post(route, **body):
        reply = client.post(f"{route}/verdict", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    return post
