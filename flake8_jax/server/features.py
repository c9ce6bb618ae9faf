"""The requests and notifications that the server answers."""

import asyncio
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument

from flake8_jax import __version__
from flake8_jax.frontend.selection import CONFIG_FILES
from flake8_jax.project.project import Project
from flake8_jax.server.buffer import FIX_ALL, Buffer
from flake8_jax.server.projects import Projects

# Long enough to read the keystrokes that queued up during a check, and to check only the last.
_PAUSE_SECONDS = 0.003


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls misplaces a partial change after a form feed or U+2028.
        super().__init__("flake8-jax", __version__, types.TextDocumentSyncKind.Full)
        self._projects = Projects(self._warn)
        self._buffers: dict[str, Buffer | None] = {}
        self._due: set[str] = set()

    def buffer(self, uri: str) -> Buffer | None:
        """The open file as it is now. None if it is closed or the configuration excludes it."""
        if self._document(uri) is None:
            return None
        if uri not in self._buffers:
            self._buffers[uri] = self._load(uri)
        return self._buffers[uri]

    def recheck(self, *uris: str) -> None:
        for uri in uris:
            self._buffers.pop(uri, None)
            if uri not in self._due:
                self._due.add(uri)
                asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._publish, uri)

    def _publish(self, uri: str) -> None:
        self._due.discard(uri)
        buffer = self.buffer(uri)
        document = self._document(uri)
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(
                uri=uri,
                diagnostics=buffer.diagnostics() if buffer else [],
                version=document.version if document else None,
            )
        )

    def _document(self, uri: str) -> TextDocument | None:
        # pygls files documents under the unquoted URI.
        document: TextDocument | None = self.workspace.text_documents.get(unquote(uri))
        return document

    def _load(self, uri: str) -> Buffer | None:
        path = _path(uri)
        selection = self._projects.selection(self._root(path), path)
        if selection is None:
            return None
        Project().refresh()
        text = self.workspace.get_text_document(uri).source
        return Buffer(uri, str(path or "stdin"), text, selection, self.workspace.position_codec)

    def _root(self, path: Path | None) -> Path:
        """Where the user would run flake8: the innermost open folder that holds the file."""
        uris = [folder.uri for folder in self.workspace.folders.values()]
        uris.append(self.workspace.root_uri or "")
        folders = [folder for folder in map(_path, uris) if folder]
        if path is None:
            return folders[0] if folders else Path.cwd()
        return next((parent for parent in path.parents if parent in folders), path.parent)

    def _warn(self, message: str) -> None:
        self.window_show_message(
            types.ShowMessageParams(types.MessageType.Warning, f"flake8-jax: {message}")
        )


def _path(uri: str) -> Path | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(path) if path else None


server = Server()


@server.feature(types.INITIALIZED)
def watch_files(_: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    watching = workspace and workspace.did_change_watched_files
    if watching and watching.dynamic_registration:
        watchers = [types.FileSystemWatcher(f"**/{name}") for name in ("*.py", *CONFIG_FILES)]
        registration = types.Registration(
            "flake8-jax-files",
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
            types.DidChangeWatchedFilesRegistrationOptions(watchers),
        )
        server.client_register_capability(types.RegistrationParams([registration]))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def recheck_one(params: types.DidChangeTextDocumentParams) -> None:
    server.recheck(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
@server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def recheck_all(_: types.DidChangeWatchedFilesParams) -> None:
    """What changed on disk may be the configuration, or a module that any open file imports."""
    server.recheck(*(document.uri for document in server.workspace.text_documents.values()))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    buffer = server.buffer(params.text_document.uri)
    return buffer.hover(params.position) if buffer else None


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix, FIX_ALL]),
)
def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    buffer = server.buffer(params.text_document.uri)
    if buffer is None:
        return []
    only = [getattr(kind, "value", kind) for kind in params.context.only or ()]

    def is_wanted(kind: str) -> bool:
        return not only or any(f"{kind}.".startswith(f"{prefix}.") for prefix in only)

    actions = list(buffer.quick_fixes(params.range)) if is_wanted("quickfix") else []
    # Unless it is asked for by name, fixing everything is offered only beside a finding.
    if is_wanted(FIX_ALL) and (only or actions) and buffer.fix_all:
        actions.append(buffer.fix_all)
    return actions


def serve() -> None:
    server.start_io()
