"""Use the `tritonscope` beside this interpreter: serve, run on the CPU, recompile, and try the API."""

import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
import numpy as np

BLOCKED = "{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}"


def ended(http: httpx.Client, route: str, **request: str) -> Any:
    job = http.post(route, json=request).json()
    while job.get("state") in ("queued", "running"):
        job = http.get(f"/api/v1/jobs/{job['id']}?wait=10").json()
    return job


def try_out(http: httpx.Client, *, with_triton: bool) -> None:
    kernel = http.get("/api/v1/kernels?query=vector_add").json()["items"][0]
    route = f"/api/v1/kernels/{kernel['id']}"
    page = http.get(kernel["url"]).raise_for_status().text
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert assets, "the page loads no script"
    for address in [
        *assets,
        f"{route}/findings",
        f"{route}/stages/ttgir/explanation?op=tt.load",
        "/",
        "/layout",
    ]:
        http.get(address).raise_for_status()
    assert ("sass" in http.get(route).json()["stages"]) or not with_triton
    assert http.get(f"{route}/links?from=ptx&to=python").json()["groups"]
    assert "<svg" in http.post("/api/v1/layouts/svg", json={"encoding": BLOCKED, "shape": [32, 16]}).text

    job = ended(http, f"{route}/runs", device="cpu")
    assert job.get("state") == "done", job
    assert job["result"]["summary"].startswith("No problem"), job
    x, y, out = (
        np.load(io.BytesIO(http.get(f"/api/v1/runs/{job['result']['id']}/{name}").content))
        for name in ("inputs/x_ptr", "inputs/y_ptr", "outputs/out_ptr")
    )
    assert np.array_equal(out, x + y)

    job = ended(http, f"{route}/compile", target="sm_80")
    if with_triton:
        assert job.get("state") == "done", job
        assert http.get(f"/api/v1/kernels/{job['result']['kernel_id']}").json()["target"] == "sm_80"
    else:
        assert "Triton" in (job.get("detail") or job["error"]), job


def try_the_api(folder: str) -> None:
    manual = (Path(__file__).parents[1] / "docs/python.md").read_text()
    (example := Path(folder, "example.py")).write_text(re.findall(r"```python\n(.*?)```", manual, re.S)[0])
    subprocess.run([sys.executable, example], env=os.environ | {"TRITON_CACHE_DIR": folder}, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as data:
        command = [str(Path(sys.executable).with_name("tritonscope")), "serve", "--examples", "--no-browser"]
        with subprocess.Popen(
            [*command, "--port", "0", "--data", data], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout
                address = httpx.URL(server.stdout.readline().split()[-1]).copy_with(path="/")
                with httpx.Client(base_url=address, timeout=120, trust_env=False) as http:
                    try_out(http, with_triton=sys.argv[1] == "with-triton")
            finally:
                server.terminate()
        if sys.argv[1] == "with-triton":
            try_the_api(data)
    print("It works.")


if __name__ == "__main__":
    main()
