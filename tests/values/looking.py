"""Asks for values as the page does: by a piece of the Python."""

import numpy as np

from tests.support import FIXTURES

KERNELS = FIXTURES / "values/kernels.py"


def place_of(text):
    """The line and column of the `|` in a piece of the kernels' file, or else of its start."""
    lines = KERNELS.read_text().split("\n")
    piece = text.replace("|", "")
    [line] = [number for number, each in enumerate(lines, 1) if piece in each]
    return line, lines[line - 1].index(piece) + 1 + max(0, text.find("|"))


def numbers(reply, dtype=np.float32):
    tensor = reply["tensor"]
    assert tensor, reply["missing"]
    return np.array(tensor["elements"]).astype(dtype).reshape(tensor["shape"])


class Looker:
    """A run on the CPU. Arrays among the arguments fill buffers."""

    def __init__(self, api, folder, grid, **arguments):
        self.api, self.kernel = api, api.kernel(folder)
        arrays = {name: each for name, each in arguments.items() if isinstance(each, np.ndarray)}
        buffers = {name: api.send(self.kernel, each) for name, each in arrays.items()}
        scalars = {name: each for name, each in arguments.items() if name not in arrays}
        self.run = api.run(self.kernel, device="cpu", grid=grid, scalars=scalars, buffers=buffers)

    def offered(self, text):
        line, column = place_of(text)
        path = f"/api/v1/kernels/{self.kernel}/stages/python/lines/{line}/values"
        return self.api.client.get(path, params={"column": column}).json()

    def choice(self, text, stage="ttir", role=None):
        choices = self.offered(text)["choices"]
        return next(
            each for each in choices if each["place"]["stage"] == stage and role in (None, each["role"])
        )

    def get(self, **query):
        return self.api.client.get(f"/api/v1/runs/{self.run['id']}/values", params=query)

    def see(self, choice, program=0, passes=(), stage="ttir", **query):
        choice = self.choice(choice, stage) if isinstance(choice, str) else choice
        where = {"stage": choice["place"]["stage"], "line": choice["place"]["line"], "name": choice["name"]}
        reply = self.get(**where, program=program, **{"pass": passes}, **query)
        assert reply.status_code == 200, reply.text
        return reply.json()
