"""Cells to one module, and edits back into the JSON. No rule is involved."""

import json

import pytest
from frontend_samples import code_cell, notebook, sources
from hypothesis import given, settings
from hypothesis import strategies as st
from real_notebooks import ipython

from flake8_jax.finding import Edit, Position, Range
from flake8_jax.library.ipython import AUTOMAGICS
from flake8_jax.source.notebooks.ipynb import Ipynb
from flake8_jax.source.parsing import syntax_error
from flake8_jax.source.splice import Lines

TIMEIT, TIME, STOP = '__timer_start__("timeit")', '__timer_start__("time")', "__timer_stop__()"


def span_of(text, book):
    start = book.code.index(text)
    lines = Lines(book.code)
    return Range(lines.position(start), lines.position(start + len(text)))


def before(text, new, book):
    start = span_of(text, book).start
    return Edit(Range(start, start), new)


def translated(cell):
    return Ipynb(notebook(cell)).code.removesuffix("# %%\n\n").rstrip()


def saved(book):
    return book.encode(b"").decode()


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("%timeit f(x)", f"{TIMEIT}; f(x); {STOP}"),
        ("%timeit -n 10 -r3 -qo -p $p -x + 1", f"{TIMEIT}; -x + 1; {STOP}"),
        ("t = %timeit -o f(x);  # why", f"{TIMEIT}; f(x); {STOP}; t = ...;  # why"),
        ("%time y = f('#', \\\n  x)", f"{TIME}; y = f('#', \\\n  x); {STOP}"),
        ("if a:\n    %time f(x)", f"if a:\n    {TIME}; f(x); {STOP}"),
        ("%time for i in r: f(i)", f"{TIME}\nfor i in r: f(i)\n{STOP}"),
        ("d[f'{n}']=%time f(x)", f"{TIME}; f(x); {STOP}; d[f'{{n}}']= ..."),
        ("!echo a = %b", "pass"),
        ("timeit f(x)", f"{TIMEIT}; f(x); {STOP}"),
        ("%%timeit -n1 x = g()\nf(x)", f"x = g()\n{TIMEIT}\nf(x)\n{STOP}; x = ...; del x"),
        ("%timeit a, b = f(x)", f"{TIMEIT}; a, b = f(x); {STOP}; a = b = ...; del a, b"),
        ("\n%%capture\n%%time\nf(x)\n", f"{TIME}\nf(x)\n\n{STOP}"),
        ("%timeit f($x)\n%time", "pass\npass"),
        ("!echo it's (\n%matplotlib inline\nf?\n??f\nx = 1", "pass\npass\npass\npass\nx = 1"),
        ("a, b = !ls\nc = %pwd", "a, b = ...\nc = ..."),
        ("pip install jax", "pass"),
        ("%%bash\nimport jax", ""),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
        ('r[f"n={n}"] = %timeit -o f(x)', f'{TIMEIT}; f(x); {STOP}; r[f"n={{n}}"] = ...'),
        ("r[g(n=1)], s['#'] = !ls", "r[g(n=1)], s['#'] = ..."),
        ("%timeit -n1 \\\n -r1 \\\nf(x)", f"{TIMEIT}; f(x); {STOP}"),
        ("z[-1]?\ny = jnp.dot??\n%time?\n/f a\n,f a b", "pass\npass\npass\npass\npass"),
        ("xmode Plain", "pass"),
        ("%%time\npip install jax", f"{TIME}\npass\n{STOP}"),
        (">>> if a:\n...     b\n...\n>>> %time c", f"if a:\n    b\n\n{TIME}; c; {STOP}"),
        ("In [7]: if a:\n   ...:     b", "if a:\n    b"),
        ("%%time\n  >>> y = 1", f"{TIME}\ny = 1\n{STOP}"),
        ("%prun -qs time k, s = split(o)", "k, s = split(o)"),
        ("%lprun -f g g(x)", "__result__ = g(x)"),
        ("%%prun -q k = g()\nf(k)", "k = g()\nf(k)"),
        ("%%capture out --no-stderr\nf(k)", "f(k)"),
        ("%%theirs\nk = g()", "k = ...; del k"),
        ("%theirs k = g()", "k = ...; del k"),
    ],
)
def test_magics(cell, code):
    assert translated(cell) == code


@pytest.mark.parametrize(
    "cell",
    [
        "x = (a\n%time\n!= b)",
        "x = a \\\n%time",
        's = """\n%time f(x)\n"""',
        "x %= 2\nx != 2\ns = '= %d' % x  # why?",
        'print("x = %d" % x)\nd[k].append("v[0] = !")',
        "time = 3",
        "await f()",
        'def f():\n    """\n    >>> f()\n    """\n    ...',
    ],
)
def test_python_is_not_taken_for_a_magic(cell):
    assert translated(cell) == cell


def test_ipython_has_no_automagic_that_is_not_listed():
    with ipython() as shell:
        assert set(shell.magics_manager.magics["line"]) <= AUTOMAGICS


def test_positions_map_to_cell_line_and_column():
    heading = {"cell_type": "markdown", "metadata": {}, "source": "# %time"}
    book = Ipynb(notebook(heading, "a = 1", "b = 'é'\nt = %timeit -o f(x)"))
    assert book.locate(span_of("f(x)", book)) == (Range(Position(2, 15), Position(2, 19)), 3)
    assert book.locate(span_of(STOP, book)) == (Range(Position(2, 4), Position(2, 19)), 3)
    line = span_of("b =", book).start.line
    assert book.reword(f"`line 1` (line {line}; a.py:1)") == "`line 1` (cell 3, line 1; a.py:1)"


@pytest.mark.parametrize(
    ("cell", "at", "new", "expected"),
    [
        ("%%time\ny = f(x)", STOP, "wait(y)\n", "%%time\ny = f(x)\nwait(y);"),
        ("y = f(x)\nshow(y)", "show", "wait(y)\n", "y = f(x)\nwait(y)\nshow(y)"),
        ("%time f(x)", TIME, "import jax\n", "import jax\n%time f(x)"),
        ("a\r\nb\r\n", "b", "c\n", "a\r\nc\r\nb\r\n"),
        ("  a\n  b", "b", "if c:\n    d\n", "  a\n  if c:\n      d\n  b"),
        (">>> a\n>>> b", "b", "c\n", ">>> a\n>>> c\n>>> b"),
        ("timeit f(x)", TIMEIT, "import jax\n", None),
        ("%timeit f(x)", "f(x)", "x = ", None),
        ("%%timeit\nf(x)", "f(x)", "x = g(x)\n", None),
        ("%%timeit\nf(x)", "f(x)", "y = ", "%%timeit\ny = f(x)"),
        ("%time f(x)", "f(x)", "import jax\n", None),
        ("%time f(x)", "stop", "x", None),
        ("%%time\nf(x)", TIME, "import jax\n", None),
    ],
)
def test_insertions_beside_generated_text(cell, at, new, expected):
    book = Ipynb(notebook("0", cell, "1"))
    edits = [before(at, new, book)]
    if expected is None:
        assert book.changes(edits) is None
    else:
        assert sources(saved(book.edited(edits))) == ["0", expected, "1"]


@pytest.mark.parametrize("text", ["a\n# %%\n\nb", "b\npass\nc"])
def test_an_edit_across_cells_or_magics_is_refused(text):
    book = Ipynb(notebook("a", "b\n!ls\nc"))
    assert book.changes([Edit(span_of(text, book), "z")]) is None


@pytest.mark.parametrize(("cell", "expected"), [("a\nb", "a"), ("a\r\nb\r\n", "a\r\n"), ("b", "")])
def test_deleting_the_last_line(cell, expected):
    book = Ipynb(notebook(cell))
    assert book.edited([Edit(span_of("b\n", book), "")]).sources == {1: expected}


def as_one_string(source):
    return notebook(code_cell("") | {"source": source})


@pytest.mark.parametrize(
    "save",
    [
        notebook,
        lambda source: notebook(source, indent=2, ensure_ascii=True).replace("<", "\\u003c"),
        lambda source: notebook(source, indent="\t").replace("\n", "\r\n"),
        lambda source: notebook(source, indent=None, separators=(",", ":")).rstrip(),
        lambda source: notebook(code_cell(source, outputs=[{"source": ["old"], "n": 1e22}])),
        lambda source: as_one_string(source).replace("<", "\\u003c"),
    ],
    ids=["jupyter", "escaped", "crlf", "minified", "outputs", "one-string"],
)
@pytest.mark.parametrize("source", ["old", "s = 'é\\n' < t\nold\n"])
def test_an_edit_keeps_the_layout_of_the_json(save, source):
    book = Ipynb(save(source))
    edited = book.edited([Edit(span_of("old", book), 'one\ntwo("\\\\")')])
    assert saved(edited) == save(source.replace("old", 'one\ntwo("\\\\")'))


FRAGMENTS = ["%time ", "%%timeit ", "%%time", "!", "t = ", "f(x)", "(", ")", "'", '"""', "\\", "#"]
FRAGMENTS += ["\n", "\r\n", "    ", "if a:", "-n1 ", ";", "?", "\0", "\ud83d", "\f", "é"]
FRAGMENTS += [">>> ", "... ", "%prun ", "%%capture\n", "ls ", "/", "x = 1"]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS)).map("".join), max_size=3))
def test_any_cells_give_a_module_that_parses_and_maps_back(cells):
    book = Ipynb(notebook("import jax", *cells, "last", ensure_ascii=True))
    assert syntax_error(book.code) is None
    assert book.locate(span_of("last", book)).cell == len(cells) + 2
    for finding in book.skipped:
        assert book.file_line(book.locate(finding.range)) > 1
    edited = json.loads(saved(book.edited([Edit(span_of("last", book), "end")])))
    assert ["".join(cell["source"]) for cell in edited["cells"]] == ["import jax", *cells, "end"]
