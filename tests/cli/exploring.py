"""Drives `tuneyard explore` over HTTP."""

import http.client
import json
from urllib.parse import urlencode, urlsplit

# A template in which ROUNDS takes nearly all the time, and for which BROKEN=1 does not compile.
UNEVEN_C = """
#if BROKEN
#error <img src=x onerror=alert(1)>
#endif
void uneven(const float* in, float* out) {  // </pre><img src=x>
  for (volatile int round = 0; round < ROUNDS + IDLE; ++round) {}
  for (int i = 0; i < 8; ++i) out[i] = in[i];
}
"""
UNEVEN_TOML = """
source = "uneven.c"
entry = "uneven"
constraints = ["not BROKEN or (ROUNDS == 100 and IDLE == 0)"]
parameters = { IDLE = [0, 1, 2], ROUNDS = [100, 100000], BROKEN = [0, 1] }
argument = [
  { name = "A", type = "float", shape = [8] },
  { name = "B", type = "float", shape = [8], access = "out" },
]
reference = { def = "def uneven(float(8) A) -> (B) { B(i) = A(i) }" }
"""


def start_fleet(cli):
    """A coordinator with a worker, which later commands use."""
    coordinator, address, _ = cli.start_coordinator("ipc://socket")
    cli.environment["TUNEYARD_COORDINATOR"] = address
    cli.start_worker(address)
    return coordinator


class Explorer:
    def __init__(self, cli, *words):
        self.process, self.log = cli.serve("explore", *words)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log()
        self.address = urlsplit(self.url)

    def request(self, path, body=None, **headers):
        """Its status, text and headers. A path that starts with a slash gets no token."""
        connection = http.client.HTTPConnection(self.address.netloc, timeout=300)
        if body is not None:
            headers = {"Content-Type": "application/json"} | headers
        connection.request(
            "GET" if body is None else "POST",
            path if path.startswith("/") else self.address.path + path,
            body if body is None or isinstance(body, str) else json.dumps(body),
            headers,
        )
        with connection.getresponse() as response:
            return response.status, response.read().decode(), response.headers

    def get(self, name, **parameters):
        status, text, _ = self.request(f"api/{name}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)

    def post(self, name, **body):
        status, text, _ = self.request(f"api/{name}", body)
        assert status == 200, text
        return json.loads(text)

    def refusal(self, name, status=400, **body):
        got, text, _ = self.request(f"api/{name}", body)
        assert got == status, text
        return text

    def stop(self):
        self.process.terminate()
        assert self.process.wait(timeout=60) == 0, self.log()
