"""The requests and notifications that the server answers."""

from typing import Any

from lsprotocol import types

from flake8_jax.frontend.selection import CONFIG_FILES
from flake8_jax.server.session import Session

_FIX_ALL = "source.fixAll.flake8-jax"
# What VS Code asks for when it saves a notebook: once, and not for each cell.
_FIX_NOTEBOOK = f"notebook.{_FIX_ALL}"
# Modules, the configuration, and every kind of file that can pin JAX or Python.
_WATCHED = (
    *CONFIG_FILES,
    *(f"*.{suffix}" for suffix in ("py", "toml", "lock", "txt", "in", "yml", "yaml")),
    *(".gitignore", ".python-version", "Dockerfile", "Pipfile"),
)

server = Session()


def _capability(path: str) -> Any:
    """None if the client left out any part of the dotted path."""
    found: Any = server.client_capabilities
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


@server.feature(types.INITIALIZED)
def watch_files(_: types.InitializedParams) -> None:
    watching = "workspace.did_change_watched_files.dynamic_registration"
    if _capability(watching):
        watchers = [types.FileSystemWatcher(f"**/{name}") for name in _WATCHED]
        registration = types.Registration(
            "flake8-jax-files",
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
            types.DidChangeWatchedFilesRegistrationOptions(watchers),
        )
        server.client_register_capability(types.RegistrationParams([registration]))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def open_file(params: types.DidOpenTextDocumentParams) -> None:
    server.open([params.text_document])


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def change_file(params: types.DidChangeTextDocumentParams) -> None:
    server.change(params.text_document, params.content_changes)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def close_file(params: types.DidCloseTextDocumentParams) -> None:
    server.close([params.text_document])


@server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
def open_notebook(params: types.DidOpenNotebookDocumentParams) -> None:
    server.open(params.cell_text_documents, params.notebook_document.uri)


@server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
def change_notebook(params: types.DidChangeNotebookDocumentParams) -> None:
    uri, cells = params.notebook_document.uri, params.change.cells
    if cells is None:
        return
    if cells.structure:
        # A cell whose language changes is closed and opened in one step.
        server.close(cells.structure.did_close or ())
        server.open(cells.structure.did_open or (), uri)
    if cells.structure or cells.data:  # a cell's tags are in its data
        server.recheck(uri)
    for content in cells.text_content or ():
        server.change(content.document, content.changes)


@server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
def close_notebook(params: types.DidCloseNotebookDocumentParams) -> None:
    server.close(params.cell_text_documents)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
@server.feature(types.NOTEBOOK_DOCUMENT_DID_SAVE)
@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
@server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def recheck_all(_: types.DidChangeWatchedFilesParams) -> None:
    """What changed on disk may be the configuration, a pin, or a module of any open file."""
    server.recheck_all()


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    uri = params.text_document.uri
    buffer = server.buffer(uri)
    formats = _capability("text_document.hover.content_format")
    kind = formats[0] if formats else types.MarkupKind.Markdown
    return buffer.hover(uri, params.position, kind) if buffer else None


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.CodeActionOptions([types.CodeActionKind.QuickFix, _FIX_ALL, _FIX_NOTEBOOK]),
)
def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    uri = params.text_document.uri
    buffer = server.buffer(uri)
    if buffer is None:
        return []
    only = [getattr(kind, "value", kind) for kind in params.context.only or ()]

    def is_wanted(kind: str) -> bool:
        return not only or any(f"{kind}.".startswith(f"{prefix}.") for prefix in only)

    actions = list(buffer.quick_fixes(uri, params.range)) if is_wanted("quickfix") else []
    if not _capability("text_document.code_action.disabled_support"):
        actions = [action for action in actions if not action.disabled]
    kind = next(filter(is_wanted, (_FIX_ALL, _FIX_NOTEBOOK)), None)
    # Unless it is asked for by name, fixing everything is offered only beside a safe fix.
    is_asked = only or any(action.is_preferred for action in actions)
    if kind and is_asked and (edit := buffer.all_safe_fixes):
        actions.append(types.CodeAction("flake8-jax: Apply all safe fixes", kind=kind, edit=edit))
    return actions


@server.feature(types.SHUTDOWN)
def shut_down(_: None) -> None:
    server.was_shut_down = True


def serve() -> int:
    """The exit status, which the protocol wants to be 1 unless the client asked for a shutdown."""
    server.start_io()
    return 0 if server.was_shut_down else 1
