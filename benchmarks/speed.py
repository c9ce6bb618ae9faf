"""CPU time beside bare flake8, and the time from an edit to its diagnostics.

    python benchmarks/speed.py

Run it on an idle machine, with the Python that has flake8-jax[lsp] installed.
"""

import compileall
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

import corpus
import turns

import flake8_jax

ROUNDS = 5
EDITS = 30
JAX_PACKAGES = ("evosax", "gymnax", "jaxagents", "sbx-rl", "optax")
PLAIN_PACKAGE = "rich==13.9.4"
# 1,000 lines of published JAX code, in which nearly every method is jitted.
EDITED_FILE = "jaxagents/jaxagents/ppo.py"
EDITED_LINES = 1000


def bare_python() -> Path:
    """A Python with the same flake8, and no plugin."""
    version = importlib.metadata.version("flake8")
    home = corpus.CACHE / f"bare-{version}-py{sys.version_info.minor}"
    if not (home / "bin/flake8").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", f"flake8=={version}"], check=True)
    return home / "bin/python"


def report_ratios(title: str, paths: list[Path]) -> None:
    options: list[str | Path] = ["--isolated", "-j1", *paths]
    commands: list[list[str | Path]] = [
        [bare_python(), "-m", "flake8", *options],
        [sys.executable, "-m", "flake8", *options],
        [sys.executable, "-m", "flake8_jax", "check", *options],
    ]
    bare, plugin, own = turns.mean_seconds(commands, ROUNDS)
    print(
        f"{title}: bare flake8 {bare:.1f} s, plugin {plugin / bare:.2f}x, check {own / bare:.2f}x"
    )


def send(pipe: IO[bytes], method: str, params: object, **extra: object) -> None:
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **extra}).encode()
    pipe.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    pipe.flush()


def receive(pipe: IO[bytes], key: str, value: object) -> None:
    message: dict[str, Any] = {}
    while message.get(key) != value:
        headers = dict(line.split(b":", 1) for line in iter(pipe.readline, b"\r\n"))
        message = json.loads(pipe.read(int(headers[b"Content-Length"])))


def report_latency(path: Path) -> None:
    lines = path.read_text().split("\n")
    last = max(i for i in range(EDITED_LINES + 40) if lines[i].startswith("    @"))
    text = "\n".join(lines[:last]) + "\n"
    command = [sys.executable, "-m", "flake8_jax", "server"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder
        ) as server,
    ):
        assert server.stdin and server.stdout
        send(server.stdin, "initialize", {"processId": os.getpid(), "capabilities": {}}, id=1)
        receive(server.stdout, "id", 1)
        send(server.stdin, "initialized", {})
        document = {"uri": path.as_uri(), "languageId": "python", "version": 0, "text": text}
        send(server.stdin, "textDocument/didOpen", {"textDocument": document})
        receive(server.stdout, "method", "textDocument/publishDiagnostics")
        waits = []
        for version in range(1, EDITS + 1):
            # Changes one method, and moves all that follow it.
            edited = text.replace(
                "        return ", f"        n = {version}\n" * version + "        return ", 1
            )
            change = {
                "textDocument": {"uri": path.as_uri(), "version": version},
                "contentChanges": [{"text": edited}],
            }
            start = time.perf_counter()
            send(server.stdin, "textDocument/didChange", change)
            receive(server.stdout, "method", "textDocument/publishDiagnostics")
            waits.append(1000 * (time.perf_counter() - start))
        server.kill()
    median, worst = statistics.median(waits), max(waits)
    print(f"edit to diagnostics, {last} lines: median {median:.0f} ms, worst {worst:.0f} ms")


def main() -> None:
    compileall.compile_dir(Path(flake8_jax.__file__).parent, quiet=1)
    packages = corpus.fetch()
    report_latency(packages / EDITED_FILE)
    report_ratios("JAX packages", [packages / name for name in JAX_PACKAGES])
    report_ratios("without JAX", [corpus.unpack(PLAIN_PACKAGE, corpus.CACHE / "plain")])


if __name__ == "__main__":
    main()
