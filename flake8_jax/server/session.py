"""What the editor has open, and when it is checked."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from flake8_jax import engine, notices
from flake8_jax.project.project import Project
from flake8_jax.server.agenda import Agenda
from flake8_jax.server.backlog import Backlog
from flake8_jax.server.buffer import Buffer
from flake8_jax.server.folders import Folders, root_and_path
from flake8_jax.server.texts import Text
from flake8_jax.source.document import Document, Script
from flake8_jax.source.encoding import UnreadableError
from flake8_jax.source.notebooks.metadata import is_python
from flake8_jax.source.notebooks.notebook import CellList, Notebook
from flake8_jax.source.opening import open_document
from flake8_jax.source.parsing import syntax_error
from flake8_jax.version import __version__

_PYTHON_CELLS = types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])


class Session(LanguageServer):
    """A file and a notebook are each checked whole, under their own URI."""

    def __init__(self) -> None:
        super().__init__(
            "flake8-jax",
            __version__,
            # pygls misplaces a partial change after a form feed, and alters it for us too.
            types.TextDocumentSyncKind.Full,
            notebook_document_sync=types.NotebookDocumentSyncOptions([_PYTHON_CELLS], save=True),
        )
        # Cells get partial changes all the same. `Text` applies them, so pygls need not complain.
        logging.getLogger("pygls.workspace.text_document").disabled = True
        self.was_shut_down = False
        self._folders = Folders(self._warn)
        self._project = Project(stores=False)  # the cache would gain an entry with each keystroke
        self._texts: dict[str, Text] = {}
        # The latest version of each that parsed.
        self._parsed: dict[str, Text] = {}
        self._notebook_of: dict[str, str] = {}
        self._buffers: dict[str, Buffer | None] = {}
        # By URI, the path and the code of each open module, which other files see in its place.
        self._modules: dict[str, tuple[str, str]] = {}
        self._published: dict[str, set[str]] = {}
        self._agenda = Agenda(self._attend)
        self._backlog = Backlog()

    def open(self, items: Iterable[types.TextDocumentItem], notebook: str | None = None) -> None:
        codec = self.workspace.position_codec
        for item in items:
            self._texts[item.uri] = Text(item.uri, item.text, codec, item.version, item.language_id)
            if notebook:
                self._notebook_of[item.uri] = notebook
            self.recheck(item.uri)

    def change(
        self,
        document: types.VersionedTextDocumentIdentifier,
        changes: Iterable[types.TextDocumentContentChangeEvent],
    ) -> None:
        for change in changes:
            self._texts[document.uri] = self._texts[document.uri].changed(change, document.version)
        self.recheck(document.uri)

    def close(self, documents: Iterable[types.TextDocumentIdentifier]) -> None:
        for document in documents:
            self.recheck(document.uri)
            self._texts.pop(document.uri, None)
            self._parsed.pop(document.uri, None)
            self._backlog.forget(document.uri)
            self._notebook_of.pop(document.uri, None)
            if self._modules.pop(document.uri, None):
                self.recheck_all()

    def recheck(self, uri: str) -> None:
        uri = self._notebook_of.get(uri, uri)
        self._buffers.pop(uri, None)
        self._agenda.add([uri])

    def recheck_all(self) -> None:
        self._buffers.clear()
        self._agenda.add((), self._published)

    def buffer(self, uri: str) -> Buffer | None:
        """The file, or the cell's notebook, as it is now. None if it is closed or excluded."""
        uri = self._notebook_of.get(uri, uri)
        if uri not in self._buffers and (texts := self._texts_of(uri)):
            self._buffers[uri] = self._load(uri, texts)
        return self._buffers.get(uri)

    def _attend(self, uri: str) -> None:
        """Publish a document's findings, or go on with the importers that they wait for."""
        buffer = self._buffers.get(uri)
        if buffer and self._backlog.is_behind(uri):
            if self._backlog.advance(uri, buffer):
                self._agenda.add((), [uri])
                return
            del self._buffers[uri]
        self._publish(uri)
        if self._backlog.is_behind(uri):
            self._agenda.add((), [uri])

    def _publish(self, uri: str) -> None:
        buffer = self.buffer(uri)
        found = self._backlog.diagnostics(uri, buffer) if buffer else {}
        texts = {text.uri: text.version for text in self._texts_of(uri).values()}
        gone = dict.fromkeys(self._published.pop(uri, ()))
        for each, version in (gone | texts).items():
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(each, found.get(each, []), version)
            )
        if texts:
            self._published[uri] = set(texts)

    def _texts_of(self, uri: str) -> dict[int | None, Text]:
        notebook = self.workspace.get_notebook_document(notebook_uri=uri)
        if notebook is None:
            return {None: self._texts[uri]} if uri in self._texts else {}
        return {
            number: text
            for number, cell in enumerate(notebook.cells, 1)
            if cell.kind == types.NotebookCellKind.Code
            and (text := self._texts.get(cell.document))
            and is_python(text.language)
        }

    def _load(self, uri: str, texts: dict[int | None, Text]) -> Buffer | None:
        uris = [folder.uri for folder in self.workspace.folders.values()]
        folders = filter(None, map(_path, [*uris, self.workspace.root_uri or ""]))
        root, path = root_and_path(folders, _path(uri))
        selection = self._folders.selection(root, path)
        if selection is None:
            return None
        name = str(path or "stdin")
        try:
            document, refusal = self._document(uri, name, texts), None
            if stand_ins := self._stand_ins(document, texts):
                texts = texts | stand_ins
                document = self._document(uri, name, texts)
        except UnreadableError as error:
            document, refusal = Script(""), notices.unchecked(error)
        if not document.sources.keys() <= texts.keys():
            return None  # a notebook's JSON, opened as text, has no cells to show findings in
        is_module = isinstance(document, Script) and name.endswith(".py")
        self._share(uri, (name, document.code) if is_module else None)
        covers = self._is_open_module if is_module else engine.no_other_file
        buffer = Buffer(document, texts, name, selection, self._project, covers, refusal)
        return self._backlog.admit(uri, buffer) if is_module else buffer

    def _share(self, uri: str, module: tuple[str, str] | None) -> None:
        """Let the other files see this one's unsaved code, and check them again if it is new."""
        if self._modules.pop(uri, None) != module:
            self._buffers.clear()
            self._agenda.add((), self._published.keys() - {uri})
        if module:
            self._modules[uri] = module
        self._project.refresh(dict(self._modules.values()))

    def _is_open_module(self, path: Path) -> bool:
        return any(name == str(path) for name, _ in self._modules.values())

    def _stand_ins(
        self, document: Document, texts: dict[int | None, Text]
    ) -> dict[int | None, Text]:
        """For each text that an edit has left half typed, its last version that parsed."""
        broken = _broken_sources(document)
        self._parsed |= {text.uri: text for key, text in texts.items() if key not in broken}
        return {
            key: replace(self._parsed[text.uri], successor=text)
            for key, text in texts.items()
            if key in broken and text.uri in self._parsed
        }

    def _document(self, uri: str, name: str, texts: dict[int | None, Text]) -> Document:
        if notebook := self.workspace.get_notebook_document(notebook_uri=uri):
            # Editors nest a cell's tags in different ways.
            tags = {number: str(cell.metadata) for number, cell in enumerate(notebook.cells, 1)}
            return CellList({cell: text.lines.text for cell, text in texts.items() if cell}, tags)
        # Jupytext's editor plugins show an .ipynb file as a script or as Markdown.
        text = texts[None]
        name = ".md" if text.language == "markdown" else name.removesuffix(".ipynb")
        return open_document(name, text.content)

    def _warn(self, message: str) -> None:
        self.window_show_message(
            types.ShowMessageParams(types.MessageType.Warning, f"flake8-jax: {message}")
        )


def _broken_sources(document: Document) -> set[int | None]:
    if isinstance(document, Notebook):
        return {cell.number for cell in document.cells if cell.error}
    return {None} if syntax_error(document.code) else set()


def _path(uri: str) -> Path | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(path) if path else None
