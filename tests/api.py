"""Launch plans and runs through REST, in a few words each."""

import io

import numpy as np

from tests.support import FIXTURES


class Api:
    def __init__(self, client, upload, finish):
        self.client, self._upload, self._finish = client, upload, finish

    def kernel(self, content):
        """Upload a folder, a file or a text, or a fixture by its name, and give the kernel's id."""
        if isinstance(content, str) and "\n" not in content:
            content = FIXTURES / "dumps" / content
        [kernel] = self._upload(content)["kernels"]
        return kernel["id"]

    def post(self, kernel, route, **body):
        return self.client.post(f"/api/v1/kernels/{kernel}/{route}", json=body)

    def plan(self, kernel, **body):
        reply = self.post(kernel, "launch-plan", **body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def job(self, kernel, route="runs", **body):
        return self._finish(self.post(kernel, route, **body))

    def run(self, kernel, route="runs", **body):
        job = self.job(kernel, route, **body)
        assert job["state"] == "done", (job["error"], job["log"])
        return job["result"]

    def edit(self, kernel, stage, old, new):
        text = self.client.get(f"/api/v1/kernels/{kernel}/stages/{stage}/text").text
        assert old in text
        return self.run(kernel, "compile", stage=stage, text=text.replace(old, new))["kernel_id"]

    def send(self, kernel, array):
        """Upload an array, and give the override that fills a buffer from it."""
        npy = io.BytesIO()
        np.save(npy, array)
        headers = {"content-type": "application/octet-stream"}
        reply = self.client.post(f"/api/v1/kernels/{kernel}/inputs", content=npy.getvalue(), headers=headers)
        assert reply.status_code == 201, reply.text
        return {"input": reply.json()["id"]}

    def download(self, run, side, name):
        reply = self.client.get(f"/api/v1/runs/{run['id']}/{side}/{name}")
        assert reply.status_code == 200, reply.text
        return np.load(io.BytesIO(reply.content))

    def inputs(self, run, *names):
        return [self.download(run, "inputs", name) for name in names]

    def output(self, run, name):
        return self.download(run, "outputs", name)
