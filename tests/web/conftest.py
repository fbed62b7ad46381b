import shutil
from functools import partial

import pytest

from app.core.received import IncomingFile
from app.ingest import ingest
from app.storage.uploads import Tags
from tests.support import FIXTURES
from tests.web.views import EXAMPLES, KernelView


@pytest.fixture
def folder(tmp_path):
    """Copies files and folders into a new folder, as a user would gather them."""

    def gather(*paths):
        root = tmp_path / "gathered"
        root.mkdir(exist_ok=True)
        for path in paths:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, root / path.name)
        return root

    return gather


@pytest.fixture
def store_kernel(workspace, folder):
    """Stores one kernel, given as paths or as text, and gives its id."""

    def store(*content):
        root = folder(*(each for each in content if not isinstance(each, str)))
        if isinstance(content[0], str):
            (root / "pasted.txt").write_text(content[0])
        files = [
            IncomingFile(path.relative_to(root).as_posix(), partial(path.open, "rb"))
            for path in sorted(root.rglob("*.*"))
            if path.is_file()
        ]
        upload = workspace.store.uploads.add(ingest(files, workspace.settings), Tags(label="test"))
        (kernel,) = workspace.store.kernels.of_upload(upload.id)
        return kernel.id

    return store


@pytest.fixture
def vector_add(store_kernel):
    """The example with its Python file: two masked loads on lines 9 and 10, and a store on line 11."""
    return store_kernel(EXAMPLES / "vector_add", EXAMPLES / "kernels/vector_add.py")


@pytest.fixture
def matmul(store_kernel):
    """The example with its Python file: a pipelined loop from line 14."""
    return store_kernel(EXAMPLES / "matmul", EXAMPLES / "kernels/matmul.py")


@pytest.fixture
def old_add(store_kernel):
    """Triton 2.2: the PTX has locations, the IR has none, and the Python file is missing."""
    return store_kernel(FIXTURES / "dumps/2.2-sm_90-add")


@pytest.fixture
def bare_page(page):
    """Without the features, whose background compiles would cost time and change the links' basis."""
    page.route(
        "**/features.js",
        lambda route: route.fulfill(content_type="text/javascript", body="export const FEATURES = [];"),
    )
    return page


@pytest.fixture
def view(bare_page):
    return KernelView(bare_page)
