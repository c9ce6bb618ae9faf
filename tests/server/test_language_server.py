import asyncio
import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from frontend_samples import (
    CALLER,
    CLEAN,
    COMMAND,
    DISCARDED,
    DISCARDED_FIXED,
    HELPER,
    JITS_HELPER,
    LIBRARY,
    REUSED,
    UNSYNCED,
    recipe,
    run,
    succeed,
    with_commands_on_path,
)
from lsprotocol import types
from markdown_it import MarkdownIt
from real_editor import Editor, NotebookEditor, client_fixture

from flake8_jax import notices
from flake8_jax.server import hover

in_loop = pytest.mark.asyncio
client = client_fixture()

WAITED = "jax.block_until_ready(jnp.sin(x))"
BRANCHING = "def clip(x):\n    if x > 0:\n        return x\n    return 0.0\n"
STRICT_ONLY = """\
import library
jax.jit(library.clip)(1.0)

class Scaler:
    @jax.jit(static_argnums=0)
    def scale(self, x):
        return x

@jax.jit
def noisy(x):
    return x + jax.random.normal(jax.random.key(0), x.shape)
"""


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
    assert await editor.type(DISCARDED[:-3]) == []
    assert await editor.actions(3) == []
    assert await editor.type(DISCARDED) == ["JAX504"]
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.id))
    assert await editor.published() == []
    assert await editor.actions(3) == []


@in_loop
async def test_findings_stay_with_their_lines_while_one_is_half_typed(editor, folder):
    await editor.start(folder)
    await editor.type(UNSYNCED)
    (before,) = editor.diagnostics
    assert await editor.type(f"y = f(\n\n{UNSYNCED}if y") == ["JAX301"]
    start = editor.diagnostics[0].range.start
    assert start == types.Position(before.range.start.line + 2, before.range.start.character)
    # An edit that was worked out for the older text could land anywhere.
    assert await editor.actions(start.line) == []
    assert await editor.actions(0, only=[types.CodeActionKind.SourceFixAll]) == []
    assert await editor.type(f"{UNSYNCED.rstrip()} +\n") == ["JAX301"]
    assert editor.diagnostics[0].range == before.range
    assert await editor.type("y = f(\n" + UNSYNCED.partition("    return")[0]) == []


@in_loop
async def test_a_file_that_has_never_parsed_says_so(editor, folder):
    await editor.start(folder)
    assert await editor.type(DISCARDED[:-3]) == await editor.type(DISCARDED[:-2]) == ["JAX001"]


@in_loop
@pytest.mark.parametrize(
    ("name", "pin"),
    [
        ("requirements.txt", "jax=={}\n"),
        ("uv.lock", '[[package]]\nname = "jax"\nversion = "{}"\n'),
    ],
)
async def test_a_changed_pin_is_noticed(name, pin, editor, folder, write):
    registered = asyncio.get_running_loop().create_future()

    @editor.client.feature(types.CLIENT_REGISTER_CAPABILITY)
    def register(params):
        registered.set_result(params.registrations[0].register_options["watchers"])

    write("pyproject.toml", "")
    path = write(name, pin.format("0.4.20"))
    watching = types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
    able = types.WorkspaceClientCapabilities(did_change_watched_files=watching)
    await editor.start(folder, workspace=able)
    assert any(path.match(each["globPattern"]) for each in await asyncio.wait_for(registered, 60))
    assert await editor.type("import jax\njax.tree_map(abs, [1])\n") == []
    assert await editor.notice(write(name, pin.format("0.7.0"))) == ["JAX901"]


@in_loop
async def test_quick_fixes_and_hover(editor, folder):
    await editor.start(folder)
    await editor.type(DISCARDED)
    assert await editor.actions(0) == []
    fix, silence = await editor.actions(3)
    assert fix.title.endswith("(unsafe)")
    assert "which may change" in fix.title
    assert not fix.is_preferred
    assert editor.applied(fix, DISCARDED) == DISCARDED_FIXED
    assert editor.applied(silence, DISCARDED) == DISCARDED.replace("(1)", "(1)  # noqa: JAX504")

    hover = editor.client.text_document_hover_async
    page = await hover(types.HoverParams(editor.id, types.Position(3, 2)))
    title, remedy, _ = page.contents.value.split("\n\n")
    assert title.startswith("**discarded-update (JAX504)**: ")
    assert remedy.startswith("Unsafe fix: ")
    assert "\\" not in page.contents.value
    assert await hover(types.HoverParams(editor.id, types.Position(0, 2))) is None


@in_loop
async def test_a_hover_on_a_function_says_how_it_is_traced(editor, folder):
    await editor.start(folder)
    text = "def f(x, n):\n    return x\ndef g():\n    pass\n"

    async def hover(line):
        at = types.HoverParams(editor.id, types.Position(line, 4))
        shown = await editor.client.text_document_hover_async(at)
        return shown and shown.contents.value.split("\n\n")

    await editor.type(text)
    assert await hover(0) is None
    await editor.type(f"{text}import jax\njax.jit(f, static_argnums=1)(1.0, 2)\n")
    assert await hover(0) == [
        "flake8-jax: `f` is traced.",
        "Under jit, from line 6; tracers: `x`; static: `n`.",
    ]
    assert (await hover(2))[1] == "If JAX traces it, set `jax-traced = g`."
    assert await hover(1) is None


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
@pytest.mark.parametrize("is_link", [False, True], ids=["stray-line", "broken-link"])
async def test_no_edit_is_offered_beside_a_config_that_cannot_be_read(is_link, editor, folder):
    config = folder / ".flake8"
    if is_link:
        config.symlink_to("moved.cfg")
    else:
        config.write_text("[flake8]\nexclude = my*\nstray words\n")
    disabled = types.CodeActionClientCapabilities(disabled_support=True)
    able = types.TextDocumentClientCapabilities(code_action=disabled)
    await editor.start(folder, text_document=able)
    assert await editor.type(UNSYNCED) == ["JAX301"]
    line, fix_all = editor.diagnostics[0].range.start.line, [types.CodeActionKind.SourceFixAll]

    (refused,) = await editor.actions(line)
    assert refused.edit is None
    assert "config that cannot be read" in refused.disabled.reason
    assert await editor.actions(line, only=fix_all) == []
    cause, effect = (each.message for each in editor.client.messages)
    assert ".flake8 cannot be read" in cause
    assert "no fix is offered" in effect

    config.unlink()
    await editor.notice(config)
    assert [bool(action.edit) for action in await editor.actions(line)] == [True] * 3


@in_loop
async def test_a_change_to_an_imported_module_is_noticed(editor, folder, write):
    library = write("my pkg/library.py", LIBRARY)
    await editor.start(folder)
    assert await editor.type(CALLER) == ["JAX103"]
    assert await editor.notice(write(library, LIBRARY.replace(', static_argnames="n"', ""))) == []


@in_loop
async def test_an_unsaved_edit_updates_the_files_that_import_it(client, folder, write):
    library = Editor(client, write("library.py", LIBRARY))
    caller = Editor(client, write("caller.py", CALLER))
    await caller.start(folder)
    assert await caller.type(CALLER) == ["JAX103"]
    await library.type(LIBRARY.replace(', static_argnames="n"', ""))
    assert await caller.published() == []
    client.text_document_did_close(types.DidCloseTextDocumentParams(library.id))
    assert await caller.published() == ["JAX103"]


@in_loop
async def test_an_unsaved_edit_updates_the_files_that_it_imports(client, folder, write):
    helper = Editor(client, write("helper.py", HELPER))
    caller = Editor(client, write("caller.py", ""))
    await caller.start(folder)
    assert await caller.type(JITS_HELPER) == ["JAX501"]
    assert await helper.type(HELPER) == ["JAX501"]
    assert await caller.published() == []
    await caller.type(JITS_HELPER.replace("@jax.jit", ""))
    assert await helper.published() == []


@in_loop
async def test_typing_does_not_wait_for_large_importers(client, folder, write):
    for name in ("a.py", "b.py"):
        write(name, JITS_HELPER + "# A long file.\n" * 1000)
    helper = Editor(client, write("helper.py", HELPER))
    await helper.start(folder)
    assert await helper.type(HELPER) == ["JAX501"]
    line = helper.diagnostics[0].range.start.line
    # The finding first moves with its line, and goes once the importers have been analysed.
    assert await helper.type("\n" + HELPER.replace("x > 0", "x is None")) == ["JAX501"]
    assert helper.diagnostics[0].range.start.line == line + 1
    assert await helper.published() == []
    assert await helper.type(HELPER) == []
    assert await helper.published() == ["JAX501"]


@in_loop
async def test_typing_does_not_fill_the_cache(editor, folder, write):
    write("my pkg/é.py", DISCARDED)
    await editor.start(folder)
    sizes = set()
    for number in range(3):
        await editor.type(f"{DISCARDED}y = {number}\n")
        sizes.add(len(list(Path(os.environ["FLAKE8_JAX_CACHE_DIR"]).rglob("*"))))
    assert len(sizes) == 1


@in_loop
async def test_partial_changes_count_lines_as_the_protocol_does(editor, folder):
    await editor.start(folder)
    await editor.type(f"{CLEAN}# \f\u2028\ns = '😀'; x = x.at[0].set(1)\n")
    span = types.Range(types.Position(4, 10), types.Position(4, 14))
    assert await editor.change(types.TextDocumentContentChangePartial(span, "")) == ["JAX504"]
    assert editor.diagnostics[0].range.start == span.start


@in_loop
async def test_levels_and_related_places_are_those_of_the_command(editor, folder, write, cli):
    write(".flake8", "[flake8]\njax-strict = true\n")
    library = write("my pkg/library.py", BRANCHING)
    path = write("my pkg/é.py", f"{REUSED}print(a * 2 + b)\n{STRICT_ONLY}")
    await editor.start(folder)
    await editor.type(path.read_text())
    expected = json.loads(cli("check", "--output-format=json", str(path)).out)
    severities = {"error": 1, "warning": 2, "note": 3}
    assert {each["level"] for each in expected} == set(severities)
    assert {(each.code, each.severity) for each in editor.diagnostics} == {
        (each["code"], severities[each["level"]]) for each in expected
    }
    related = {
        (place.location.uri, place.location.range.start.line)
        for each in editor.diagnostics
        for place in each.related_information or ()
    }
    assert {(editor.id.uri, 3), (library.as_uri(), 1)} <= related


@in_loop
async def test_a_finding_without_a_fix_says_why(editor, folder, write, cli):
    path = write("my pkg/é.py", f"{BRANCHING}import jax\njax.jit(clip)(1.0)\n")
    (expected,) = json.loads(cli("check", "--output-format=json", str(path)).out)
    capabilities = types.TextDocumentClientCapabilities(
        hover=types.HoverClientCapabilities(content_format=[types.MarkupKind.PlainText]),
        code_action=types.CodeActionClientCapabilities(disabled_support=True),
    )
    await editor.start(folder, text_document=capabilities)
    await editor.type(path.read_text())
    refused, _ = await editor.actions(1)
    assert (refused.disabled.reason, refused.edit) == (expected["no_fix"], None)

    at = types.HoverParams(editor.id, editor.diagnostics[0].range.start)
    page = (await editor.client.text_document_hover_async(at)).contents
    assert page.kind == types.MarkupKind.PlainText
    assert page.value.startswith("traced-branch (JAX501): ")
    assert f"\nNo automatic fix: {expected['no_fix']}" in page.value


@pytest.mark.parametrize("quoted", ["`a_b[*c]`", "`'`![a](b)`'`", "`'`<img src=a>\n\n# ```'`"])
def test_code_that_a_hover_quotes_stays_text(quoted):
    finding = replace(notices.notice(""), no_fix=f"it needs {quoted}")
    shown = hover.describe([finding], types.MarkupKind.Markdown).value
    assert "\\" not in shown
    assert set(re.findall(r"<(\w+)", MarkdownIt().render(shown))) <= {"p", "strong", "code", "pre"}


@in_loop
async def test_a_workspace_opened_through_a_link(client, folder, write):
    write("real/pyproject.toml", '[tool.flake8]\nper-file-ignores = "sub/a/*:JAX504"\n')
    write("real/sub/a/b.py", "")
    (folder / "link").symlink_to(folder / "real")
    ignored, other = (Editor(client, folder / "link/sub" / name) for name in ("a/b.py", "b.py"))
    await ignored.start(folder / "link/sub")
    assert await ignored.type(DISCARDED) == []
    assert await other.type(DISCARDED) == ["JAX504"]


@in_loop
async def test_a_notebook_is_checked_and_fixed_by_cell(client, folder):
    book = NotebookEditor(client, folder / "a.ipynb")
    await book.start(folder)
    setup, timed = "import jax.numpy as jnp\nx = jnp.ones(3)", "s = '😀'\r\n%timeit jnp.sin(x)"
    assert await book.open(setup, (timed, "markdown"), (timed, "sql"), timed) == {3: ["JAX301"]}
    assert client.diagnostics[book.uris[3]][0].range.start == types.Position(1, 0)

    fix, silence, fix_all = await book.actions(3, line=1)
    fixed = {0: f"import jax\n{setup}", 3: timed.replace("jnp.sin(x)", WAITED)}
    assert book.applied(fix) == book.applied(fix_all) == fixed
    assert book.applied(silence) == {3: f"{timed}  # noqa: JAX301"}
    (on_save,) = await book.actions(0, line=0, only=["notebook.source.fixAll"])
    assert book.applied(on_save) == fixed
    assert await book.actions(0, line=1) == []


@in_loop
async def test_findings_follow_a_notebooks_changes(client, folder):
    book = NotebookEditor(client, folder / "a.ipynb")
    await book.start(folder)
    key, draw = "import jax\nkey = jax.random.key(0)", "a = jax.random.normal(key)"
    assert await book.open(key, "print(a + jax.random.uniform(key))") == {}
    assert await book.splice(1, 0, draw) == {2: ["JAX401"]}
    (finding,) = client.diagnostics[book.uris[2]]
    assert book.uris[1] in [place.location.uri for place in finding.related_information]
    assert await book.insert_text(1, "key, k = jax.random.split(key)\nb = k\n#") == {}
    assert await book.splice(1, 1, draw) == {2: ["JAX401"]}
    reported = book.uris[2]
    assert await book.splice(2, 1) == {}
    assert not client.diagnostics[reported]
    assert await book.splice(2, 0, "f(") == {2: ["JAX001"]}
    assert await book.close() == {}


@in_loop
async def test_a_half_typed_cell_and_a_changed_tag(client, folder):
    book = NotebookEditor(client, folder / "a.ipynb")
    await book.start(folder)
    assert await book.open(CLEAN, "x[0] = 1") == {1: ["JAX503"]}
    assert await book.insert_text(0, "y = (\n") == {1: ["JAX503"]}
    assert await book.tag(1, "raises-exception") == {}
    assert await book.tag(1) == {1: ["JAX503"]}


@in_loop
async def test_a_myst_file_with_broken_front_matter(client, folder):
    editor = Editor(client, folder / "a.md")
    await editor.start(folder)
    cell = f"```{{code-cell}}\n{DISCARDED}print(x)\n```\n"
    assert await editor.type(f"---\na: b\n---\n{cell}") == ["JAX504"]
    assert await editor.type(f"---\na: b: c\n---\n{cell}") == ["JAX001"]
    assert await editor.type("# Prose\n") == []


@pytest.mark.parametrize(("methods", "status"), [(["exit"], 1), (["shutdown", "exit"], 0)])
def test_the_exit_status(methods, status):
    messages = [
        {"id": 0, "method": "initialize", "params": {"processId": None, "capabilities": {}}}
    ]
    messages += [{"method": name} | ({} if name == "exit" else {"id": 1}) for name in methods]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    assert run(*COMMAND, "server", input=stream).returncode == status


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
