"""An editor's side of the protocol, on a real client that talks to a real server process."""

import asyncio

import pytest_lsp
from frontend_samples import COMMAND
from lsprotocol import types
from pytest_lsp import ClientServerConfig, LanguageClient


def client_fixture():
    @pytest_lsp.fixture(config=ClientServerConfig(server_command=[*COMMAND, "server"]))
    async def client(lsp_client: LanguageClient):
        yield
        await asyncio.wait_for(lsp_client.shutdown_session(), 60)

    return client


def edited(text, edits):
    """For edits whose lines are ASCII up to their columns."""
    lines = text.splitlines(keepends=True)
    for edit in sorted(edits, key=lambda edit: edit.range.start)[::-1]:
        start, end = (
            len("".join(lines[: position.line])) + position.character
            for position in (edit.range.start, edit.range.end)
        )
        text = text[:start] + edit.new_text + text[end:]
    return text


class _Window:
    def __init__(self, client, path):
        self.client = client
        self.id = types.TextDocumentIdentifier(path.as_uri())
        self.version = 0

    async def start(self, root, encoding="utf-16", **capabilities):
        general = types.GeneralClientCapabilities(position_encodings=[encoding])
        able = types.ClientCapabilities(general=general, **capabilities)
        await self.client.initialize_session(types.InitializeParams(able, root_uri=root.as_uri()))

    async def _wait(self):
        waiting = self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        await asyncio.wait_for(waiting, 60)

    async def _actions(self, uri, line, only):
        position = types.Position(line, 0)
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(uri),
            types.Range(position, position),
            types.CodeActionContext([], only=only),
        )
        return list(await self.client.text_document_code_action_async(params))


class Editor(_Window):
    """One open file, whose text is never saved."""

    async def type(self, text):
        if self.version:
            return await self.change(types.TextDocumentContentChangeWholeDocument(text))
        self.version = 1
        item = types.TextDocumentItem(self.id.uri, "python", self.version, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.published()

    async def change(self, change):
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.id.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        return await self.published()

    async def notice(self, path):
        event = types.FileEvent(path.as_uri(), types.FileChangeType.Changed)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
        return await self.published()

    async def published(self):
        self.client.diagnostics.pop(self.id.uri, None)
        while self.id.uri not in self.client.diagnostics:  # others may come first
            await self._wait()
        return [diagnostic.code for diagnostic in self.diagnostics]

    @property
    def diagnostics(self):
        return self.client.diagnostics[self.id.uri]

    async def actions(self, line, only=None):
        return await self._actions(self.id.uri, line, only)

    def applied(self, action, text):
        return edited(text, action.edit.changes[self.id.uri])


class NotebookEditor(_Window):
    """One open notebook. A cell is its source, or its source and language. Cells count from 0."""

    def __init__(self, client, path):
        super().__init__(client, path)
        self.uris = []
        self._sources = {}

    def _new(self, cells):
        items = []
        for cell in cells:
            source, language = (cell, "python") if isinstance(cell, str) else cell
            uri = (
                f"{self.id.uri.replace('file:', 'vscode-notebook-cell:')}#W{len(self._sources)}%3D"
            )
            self._sources[uri] = source
            items.append(types.TextDocumentItem(uri, language, 1, source))
        kinds = types.NotebookCellKind
        return items, [
            types.NotebookCell(kinds.Markup if i.language_id == "markdown" else kinds.Code, i.uri)
            for i in items
        ]

    async def open(self, *cells):
        items, cells = self._new(cells)
        self.uris = [item.uri for item in items]
        book = types.NotebookDocument(self.id.uri, "jupyter-notebook", 1, cells)
        self.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(book, items))
        return await self.published()

    async def splice(self, start, count, *cells):
        items, cells = self._new(cells)
        closed = list(map(types.TextDocumentIdentifier, self.uris[start : start + count]))
        self.uris[start : start + count] = [item.uri for item in items]
        array = types.NotebookCellArrayChange(start, count, cells)
        return await self._change(
            structure=types.NotebookDocumentCellChangeStructure(array, items, closed)
        )

    async def insert_text(self, index, text):
        top = types.Range(types.Position(0, 0), types.Position(0, 0))
        content = types.NotebookDocumentCellContentChanges(
            types.VersionedTextDocumentIdentifier(2, self.uris[index]),
            [types.TextDocumentContentChangePartial(top, text)],
        )
        return await self._change(text_content=[content])

    async def tag(self, index, *tags):
        metadata = {"metadata": {"tags": list(tags)}}
        cell = types.NotebookCell(types.NotebookCellKind.Code, self.uris[index], metadata)
        return await self._change(data=[cell])

    async def _change(self, **changes):
        self.version += 1
        params = types.DidChangeNotebookDocumentParams(
            types.VersionedNotebookDocumentIdentifier(self.version, self.id.uri),
            types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(**changes)),
        )
        self.client.notebook_document_did_change(params)
        return await self.published()

    async def close(self):
        params = types.DidCloseNotebookDocumentParams(
            types.NotebookDocumentIdentifier(self.id.uri),
            list(map(types.TextDocumentIdentifier, self.uris)),
        )
        self.client.notebook_document_did_close(params)
        return await self.published()

    async def published(self):
        """The codes in each cell that has any."""
        await self._wait()
        await self.actions(0, line=999)  # its answer comes after the other cells' diagnostics
        found = (self.client.diagnostics.get(uri, ()) for uri in self.uris)
        return {index: [each.code for each in own] for index, own in enumerate(found) if own}

    async def actions(self, index, line, only=None):
        return await self._actions(self.uris[index], line, only)

    def applied(self, action):
        changes = action.edit.changes
        return {self.uris.index(uri): edited(self._sources[uri], changes[uri]) for uri in changes}
