"""Keeps typing quick in a module with many importers, all of which an edit makes out of date.

The module's own findings are shown at once. Its importers are analysed one at a time in the breaks
between edits, and until then what they brought about before stays in view.
"""

from dataclasses import replace

from lsprotocol import types

from flake8_jax.server.buffer import Buffer

# Importers with no more code than this are analysed with each edit, in about a tenth of a second.
_AT_ONCE_CHARACTERS = 20_000


class Backlog:
    def __init__(self) -> None:
        # By URI: the last buffer whose importers were all analysed, and what remains for the next.
        self._complete: dict[str, Buffer] = {}
        self._waiting: dict[str, list[str]] = {}
        self._shown: set[str] = set()  # those whose quick findings are published

    def admit(self, uri: str, buffer: Buffer) -> Buffer:
        """The buffer as it can be checked now. One that was just opened waits for its importers."""
        self._shown.discard(uri)
        outdated = buffer.outdated_importers() if uri in self._complete else {}
        if sum(outdated.values()) > _AT_ONCE_CHARACTERS:
            self._waiting[uri] = list(outdated)
            return replace(buffer, asks_importers=False)
        self._waiting.pop(uri, None)
        self._complete[uri] = buffer
        return buffer

    def is_behind(self, uri: str) -> bool:
        """Whether the findings in view still wait for importers."""
        return uri in self._shown and bool(self._waiting.get(uri))

    def advance(self, uri: str, buffer: Buffer) -> bool:
        """Analyse one importer. Returns whether more are waiting."""
        buffer.analyse_importer(self._waiting[uri].pop())
        return bool(self._waiting[uri])

    def diagnostics(self, uri: str, buffer: Buffer) -> dict[str, list[types.Diagnostic]]:
        found = buffer.diagnostics()
        if not buffer.asks_importers:
            self._shown.add(uri)
            shown = {(each.code, each.range.start.line) for each in found[uri]}
            earlier = self._complete[uri].importers_diagnostics(buffer.texts[None])
            found[uri] += [e for e in earlier if (e.code, e.range.start.line) not in shown]
        return found

    def forget(self, uri: str) -> None:
        self._shown.discard(uri)
        self._complete.pop(uri, None)
        self._waiting.pop(uri, None)
