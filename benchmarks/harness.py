"""What the benchmarks share: a real server, a real browser, and one way to print a figure."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import httpx
import psutil

if TYPE_CHECKING:
    from playwright.sync_api import Page

COMMAND = [sys.executable, "-P", "-m", "app"]
# With no GPU, Chromium would emulate one, and each new window would load pages for its own toolbar.
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,"
    "PreloadTopChromeWebUI,MediaRouter,DialMediaRouteProvider,OptimizationHints,Translate",
]


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    api: httpx.Client  # relative to /api/v1

    def resident_megabytes(self) -> float:
        return self._total(lambda process: process.memory_info().rss) / 1e6

    def cpu_seconds(self) -> float:
        """Children that have ended count too."""
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        """Of the server and all its children."""
        root = psutil.Process(self.process.pid)
        total = 0.0
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total


@contextmanager
def serving(*arguments: str, python: str = sys.executable, **settings: str) -> Iterator[Server]:
    """`tritonscope serve` on loopback, with an empty store unless `data` names one.

    `python` may be that of another release's environment.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as data,
        httpx.Client(base_url=f"{url}/api/v1", timeout=600, trust_env=False) as api,
    ):
        chosen = {f"TRITONSCOPE_{name.upper()}": value for name, value in {"data": data, **settings}.items()}
        # Isolated, or PYTHONPATH could give the other release this one's code.
        program = COMMAND if python == sys.executable else [python, "-I", *COMMAND[1:]]
        command = [*program, "serve", "--port", str(port), "--no-browser", *arguments]
        process = subprocess.Popen(command, env=os.environ | chosen, stdout=subprocess.DEVNULL)
        try:
            _wait_until_up(api, process)
            yield Server(url, process, api)
        finally:
            process.terminate()
            process.wait()


def _wait_until_up(api: httpx.Client, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            api.get("/health")
            return
        time.sleep(0.05)
    raise RuntimeError("the server did not start")


@contextmanager
def peak_memory(server: Server) -> Iterator[list[float]]:
    """Gives [the server, the server with its children], in MB, once the block has ended."""
    peaks, stop = [0.0, 0.0], threading.Event()
    process = psutil.Process(server.process.pid)

    def sample() -> None:
        while not stop.wait(0.2):
            peaks[:] = map(max, peaks, (process.memory_info().rss / 1e6, server.resident_megabytes()))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peaks
    finally:
        stop.set()
        sampler.join()


@contextmanager
def browser_page(width: int = 1920, height: int = 1080) -> Iterator["Page"]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        yield browser.new_page(viewport={"width": width, "height": height})
        browser.close()


def report(
    what: str, figure: float, unit: str, *, at_most: float | None = None, at_least: float | None = None
) -> bool:
    """Print a figure beside its target, and say whether it meets it."""
    met = (at_most is None or figure <= at_most) and (at_least is None or figure >= at_least)
    target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}" if at_least else ""
    verdict = f"  target {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{what:<68}{figure:>10.4g} {unit:<6}{verdict}", flush=True)
    return met
