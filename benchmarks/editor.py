"""How long the language server takes to answer an edit, beside pyflakes on the same text.

    python benchmarks/editor.py FILE...

The server's figure is the wall time from sending a changed text to receiving its diagnostics.
"""

import ast
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyflakes.checker import Checker

EDITS = 15


class Client:
    def __init__(self, server: "subprocess.Popen[bytes]") -> None:
        assert server.stdin and server.stdout
        self._out, self._in = server.stdin, server.stdout

    def send(self, method: str, params: object = None, **fields: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self._out.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._out.flush()

    def receive(self) -> dict[str, Any]:
        headers = dict(line.split(b": ") for line in iter(self._in.readline, b"\r\n"))
        return dict(json.loads(self._in.read(int(headers[b"Content-Length"]))))

    def await_diagnostics(self) -> None:
        while self.receive().get("method") != "textDocument/publishDiagnostics":
            pass


def median_milliseconds(step: Callable[[int], object]) -> float:
    times = []
    for number in range(EDITS):
        start = time.perf_counter()
        step(number)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(client: Client, path: Path) -> None:
    text, uri = path.read_text(encoding="utf-8"), path.resolve().as_uri()

    def edit(number: int) -> None:
        changes = [{"text": f"typed = {number}\n{text}"}]
        document = {"uri": uri, "version": number + 1}
        client.send("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
        client.await_diagnostics()

    item = {"uri": uri, "languageId": "python", "version": 0, "text": text}
    client.send("textDocument/didOpen", {"textDocument": item})
    client.await_diagnostics()
    ours, theirs = (
        median_milliseconds(edit),
        median_milliseconds(lambda _: Checker(ast.parse(text))),
    )
    lines = text.count("\n")
    print(f"{path}: {lines} lines, {ours:.0f} ms an edit, pyflakes {theirs:.0f} ms")


def main() -> None:
    command = [sys.executable, "-m", "flake8_jax", "server"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        client = Client(server)
        client.send("initialize", {"processId": None, "capabilities": {}}, id=0)
        client.receive()
        for name in sys.argv[1:]:
            measure(client, Path(name))
        client.send("exit")


if __name__ == "__main__":
    main()
