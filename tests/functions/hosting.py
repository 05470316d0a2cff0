"""Takes a tuned function through a worker's steps in this process, with no service around it."""

import json
import os
from unittest import mock

from tuneyard_host.runner import Runner
from tuneyard_host.workload import Failure, Workload

TOLERANCES = {"float64": 1e-12, "float32": 4.9e-5, "float16": 7.9e-3, "bfloat16": 6.3e-2}


class Host:
    """The first configuration is trusted, unless there is a reference."""

    def __init__(self, folder, function, *args, **kwargs):
        workload = function._workload(args, kwargs)
        description = workload.description()
        worker = {
            "needs": json.loads(description)["needs"],
            "hardware": {"backend": "cpu"},
            "tolerances": TOLERANCES,
        }
        self.files = workload.files() | {
            "description": description.encode(),
            "worker": json.dumps(worker).encode(),
        }
        for name, contents in self.files.items():
            (folder / name).write_bytes(contents)
        self.space = workload.space
        with mock.patch.dict(os.environ):
            self.runner = Runner(
                Workload({name: folder / name for name in self.files}),
                {"backend": "cpu", "seed": 1},
            )
        if not json.loads(description)["reference"]:
            self.take(self.space.default, "trust")

    def take(self, configuration, last):
        self.runner.load({"options": self.space.options_of(configuration), "files": {}})
        for inputs in ("whole", "real"):
            for step in ("poison", "run", last):
                getattr(self.runner, step)({"inputs": inputs})

    def fault(self, **configuration):
        """Empty if it is right, before and after it has been timed."""
        try:
            self.take(configuration, "verify")
            assert (
                min(self.runner.sample({"count": 2, "seconds": 0.01, "timing": "warm"})["samples"])
                > 0
            )
            self.runner.verify({})
        except Failure as failure:
            return str(failure)
        return ""
