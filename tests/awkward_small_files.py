"""Valid Python files that break linters and fixers.

Each holds the header and, once, the probe: a simple statement that should be reported.
A name ending in _py3NN needs that version of Python or a later one.
"""


def small_files(header, probe):
    """Return {name: bytes} for the oddities of encoding, whitespace and syntax."""
    start = f"{header}\n\n\n"
    plain = f"{start}def f(x):\n    {probe}\n    return x\n"
    accented = plain + "name = 'café'\n"
    cookie = "# -*- coding: {} -*-\n".format
    after_plain = {
        "form_feed_line": "\f\ny = 1\n",
        "form_feed_before_code": "\fy = 1\n",
        "form_feed_in_indent": "if f:\n\f    y = 1\n",
        "no_final_newline": "y = 1",
        "no_final_newline_comment": "# the end",
        "no_final_newline_spaces": "y = 1\n    ",
        "backslash": "y = 1 + \\\n    2\nwith f(1) as a, \\\n     f(2) as b:\n    pass\n",
        "backslash_at_line_start": "if f:\n    \\\n    y = 1\n",
        "backslash_then_blank": "y = 1 \\\n\nz = 2\n",
        "backslash_in_string": "y = 'a\\\nb'\n",
        "space_before_colon": "if f :\n    pass\nelse :\n    pass\nclass A :\n    pass\n",
        "space_before_except_colon": "try:\n    pass\nexcept OSError :\n    pass\n",
        "space_before_except_as_colon": "try:\n    pass\nexcept OSError as e :\n    pass\n",
        "semicolons": "a = 1; b = 2;\nif a: b = 3 ; c = 4 ;  # note\n",
        "stray_comments": "if f:\n        # in\n    y = 1\n  # half\n# out\n    z = 2\n",
        "no_space_by_keyword": "y = 1if f else(2)\nz = [a for a in(1,)if not(a)]\n",
        "parenthesized_target": "(y): int = 1\n",
        "parenthesized_with": "with (f(1) as a, f(2) as b,):\n    pass\n",
        "lambda_stars": "y = lambda*a,**k:0\nz = lambda a,/,*,b:0\n",
        "match": "match f:\n    case [1, *r] | {'k': r}: pass\n    case str(a, b=1,) if a: pass\n",
        "fstring_debug": "y = f'{f = !r:>{10}} {{x}} {f!s}'\n",
        "invalid_escape": "y = '\\d'\n",
        "unnormalized_name": "\u00b5 = 1\ny = \u03bc\n",
        "except_star_py311": "try:\n    pass\nexcept* OSError:\n    pass\n",
        "star_index_py311": "def g(*a: *f): return f[*a]\n",
        "type_params_py312": "type V[T] = list[T]\ndef g[T: int, *U, **P](x: T): ...\n",
        "nested_fstring_py312": 'y = f"{f"{"a"}"} {\n    1  # note\n}"\n',
        "fstring_conversion_space_py312": "y = f'{f!r }'\n",
        "type_default_py313": "class A[T = int]: ...\n",
        "tstring_py314": "y = t'{f!r}'\n",
        "bare_except_tuple_py314": "try:\n    pass\nexcept OSError, KeyError:\n    pass\n",
        "lazy_import_py315": "lazy import json\n",
    }
    texts = {name: plain + tail for name, tail in after_plain.items()} | {
        "plain": plain,
        "bom": "\ufeff" + plain,
        "crlf": plain.replace("\n", "\r\n"),
        "lone_cr": plain.replace("\n", "\r"),
        "mixed_newlines": plain.replace("return x\n", "return x\r\n"),
        "tabs": plain.replace("    ", "\t"),
        "non_ascii_before_probe": f"{start}s = 'é∇😀'; {probe}\n",
        "splitlines_trap": f"{start}s = 'a\fb\x1cc\x85d\u2028e'\n{probe}\n",
        "backslash_before_probe": f"{start}y = 1; \\\n    {probe}\n",
    }
    return {name: text.encode() for name, text in texts.items()} | {
        "latin1": (cookie("latin-1") + accented).encode("latin-1"),
        "shift_jis": (cookie("shift_jis") + plain + "s = '表'\n").encode("shift_jis"),
    }
