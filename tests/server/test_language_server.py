import asyncio
import shutil
import sys

import pytest
import pytest_lsp
from frontend_samples import (
    CALLER,
    CLEAN,
    COMMAND,
    DISCARDED,
    DISCARDED_FIXED,
    LIBRARY,
    UNSYNCED,
    recipe,
    run,
    succeed,
    with_commands_on_path,
)
from lsprotocol import types
from pytest_lsp import ClientServerConfig, LanguageClient

in_loop = pytest.mark.asyncio


@pytest_lsp.fixture(config=ClientServerConfig(server_command=[*COMMAND, "server"]))
async def client(lsp_client: LanguageClient):
    yield
    await asyncio.wait_for(lsp_client.shutdown_session(), 60)


class Editor:
    """One open file, whose text is never saved."""

    def __init__(self, client, path):
        self.client = client
        self.id = types.TextDocumentIdentifier(path.as_uri())
        self.version = 0

    async def start(self, root, encoding="utf-16"):
        general = types.GeneralClientCapabilities(position_encodings=[encoding])
        await self.client.initialize_session(
            types.InitializeParams(
                types.ClientCapabilities(general=general), root_uri=root.as_uri()
            )
        )

    async def type(self, text):
        self.version += 1
        if self.version == 1:
            item = types.TextDocumentItem(self.id.uri, "python", self.version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(self.version, self.id.uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, [change])
            )
        return await self.published()

    async def notice(self, path):
        event = types.FileEvent(path.as_uri(), types.FileChangeType.Changed)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
        return await self.published()

    async def published(self):
        waiting = self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        await asyncio.wait_for(waiting, 60)
        return [diagnostic.code for diagnostic in self.diagnostics]

    @property
    def diagnostics(self):
        return self.client.diagnostics[self.id.uri]

    async def actions(self, line, only=None):
        position = types.Position(line, 0)
        context = types.CodeActionContext([], only=only)
        params = types.CodeActionParams(self.id, types.Range(position, position), context)
        return list(await self.client.text_document_code_action_async(params))

    def applied(self, action, text):
        lines = text.splitlines(keepends=True)
        for edit in sorted(action.edit.changes[self.id.uri], key=lambda e: e.range.start)[::-1]:
            start, end = (
                len("".join(lines[: position.line])) + position.character
                for position in (edit.range.start, edit.range.end)
            )
            text = text[:start] + edit.new_text + text[end:]
        return text


@pytest.fixture
def editor(client, folder):
    return Editor(client, folder / "my pkg" / "é.py")


@in_loop
@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 14), ("utf-16", 11), ("utf-32", 10)])
async def test_ranges_use_the_negotiated_encoding(encoding, column, editor, folder):
    await editor.start(folder, encoding)
    assert await editor.type(f"{CLEAN}# \f\u2028\ns = 'é😀'; x.at[0].set(1)\n") == ["JAX504"]
    start, end = types.Position(4, column), types.Position(4, column + 14)
    assert editor.diagnostics[0].range == types.Range(start, end)


@in_loop
async def test_diagnostics_follow_the_buffer(editor, folder):
    await editor.start(folder)
    assert await editor.type(CLEAN) == []
    assert await editor.type(DISCARDED[:-3]) == ["JAX001"]
    assert await editor.actions(3) == []
    assert await editor.type(DISCARDED) == ["JAX504"]
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.id))
    assert await editor.published() == []
    assert await editor.actions(3) == []


@in_loop
async def test_quick_fixes_and_hover(editor, folder):
    await editor.start(folder)
    await editor.type(DISCARDED)
    assert await editor.actions(0) == []
    fix, silence = await editor.actions(3)
    assert fix.title.endswith("(unsafe)")
    assert not fix.is_preferred
    assert editor.applied(fix, DISCARDED) == DISCARDED_FIXED
    assert editor.applied(silence, DISCARDED) == DISCARDED.rstrip() + "  # noqa: JAX504\n"

    hover = editor.client.text_document_hover_async
    page = await hover(types.HoverParams(editor.id, types.Position(3, 2)))
    assert page.contents.value.startswith("# discarded-update (JAX504)")
    assert await hover(types.HoverParams(editor.id, types.Position(0, 2))) is None


@in_loop
@pytest.mark.parametrize("text", [UNSYNCED.rstrip(), (UNSYNCED + DISCARDED).replace("\n", "\r\n")])
async def test_fix_all_does_what_the_command_does(text, editor, folder, cli):
    await editor.start(folder)
    await editor.type(text)
    (action,) = await editor.actions(0, only=[types.CodeActionKind.SourceFixAll])
    assert text != editor.applied(action, text) == cli("check", "--fix", "-", stdin=text).out


@in_loop
async def test_the_configuration_is_obeyed_as_it_changes(editor, folder, write):
    config = write(".flake8", "[flake8]\nper-file-ignores = ./my*/*:JAX504\n")
    await editor.start(folder)
    assert await editor.type(DISCARDED) == []
    assert await editor.notice(write(config, "[flake8]\n")) == ["JAX504"]
    assert await editor.notice(write(config, "[flake8]\nexclude = my*\n")) == []
    assert await editor.notice(write(config, "[flake8]\njax-unroll-limit = x\n")) == []
    assert "jax-unroll-limit" in editor.client.messages[-1].message
    config.unlink()
    assert await editor.type(DISCARDED) == ["JAX504"]


@in_loop
async def test_a_change_to_an_imported_module_is_noticed(editor, folder, write):
    library = write("my pkg/library.py", LIBRARY)
    await editor.start(folder)
    assert await editor.type(CALLER) == ["JAX103"]
    assert await editor.notice(write(library, LIBRARY.replace(', static_argnames="n"', ""))) == []


def test_a_missing_extra_is_explained():
    script = (
        "import sys; sys.modules['pygls'] = None;"
        "from flake8_jax.cli.main import main; sys.exit(main(['server']))"
    )
    done = run(sys.executable, "-c", script)
    assert done.returncode == 2
    assert "`lsp` extra" in done.stderr


APPLY_QUICK_FIX = """\
local function await(condition)
  if not vim.wait(60000, condition) then vim.cmd("cquit") end
end
await(function() return #vim.diagnostic.get(0) == 1 end)
vim.api.nvim_win_set_cursor(0, { 4, 0 })
vim.lsp.buf.code_action({ apply = true, filter = function(a) return a.title:find("unsafe") end })
await(function() return #vim.diagnostic.get(0) == 0 end)
vim.cmd("wq")
"""


@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim")
def test_neovim_applies_a_quick_fix_with_the_documented_set_up(write, folder):
    if (
        "true"
        not in run("nvim", "--clean", "-l", write("v.lua", "print(not not vim.lsp.enable)")).stderr
    ):
        pytest.skip("needs Neovim 0.11")
    text = f"{CLEAN}s = 'é😀'; x.at[0].set(1)\n".replace("\n", "\r\n")
    path = write("a.py", text)
    write(".flake8", "[flake8]\n")
    write("init.lua", recipe("editors.md", "lua", "vim.lsp.enable"))
    write("drive.lua", APPLY_QUICK_FIX)
    homes = {f"XDG_{kind}_HOME": str(folder) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    command = ["nvim", "--headless", "-u", "init.lua", "a.py", "-c", "luafile drive.lua"]
    succeed(*command, "-c", "cquit", env=with_commands_on_path() | homes, input="")
    assert path.read_bytes() == text.replace("x.at", "x = x.at").encode()
