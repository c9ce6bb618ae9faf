"""Draw docs/terminal.svg from what the command prints on a real terminal.

    python scripts/screenshot.py [PATH ...]

The paths are relative to the project, and default to examples/. Needs the `dev` extra.
"""

import io
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = 100


def on_terminal(arguments: list[str]) -> str:
    environment = os.environ | {"TERM": "xterm", "COLUMNS": str(COLUMNS), "NO_COLOR": ""}
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "flake8_jax", *arguments]
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        output = b""
        # Linux ends a terminal's output with an error rather than an empty read.
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    if run.returncode != 1:
        sys.exit(f"expected findings, but the command exited with {run.returncode}: {output!r}")
    # On a slow machine a progress counter comes first, and erases itself.
    return output.decode().rpartition("\x1b[K")[2].replace("\r\n", "\n").rstrip()


def main() -> None:
    arguments = ["check", *(sys.argv[1:] or ["examples"])]
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text(f"$ flake8-jax {shlex.join(arguments)}", style="bold"))
    console.print(Text.from_ansi(on_terminal(arguments)))
    svg = console.export_svg(title="", theme=MONOKAI, unique_id="terminal")
    # The picture should not make its reader fetch a font.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    (ROOT / "docs" / "terminal.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
