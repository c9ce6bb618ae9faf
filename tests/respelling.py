"""Rewrites a program's syntax tree in ways that do not change what it does.

Each rewrite takes the tree and a random generator, and changes the tree in place. One that makes a
second module returns it.
"""

import ast
import builtins

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


def nodes(tree, *kinds):
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


def names(tree, context=ast.expr_context):
    return {node.id for node in nodes(tree, ast.Name) if isinstance(node.ctx, context)}


def bound(tree):
    """Every name that is assigned, defined or a parameter, in any scope."""
    defined = {each.name for each in nodes(tree, *DEFINITIONS)}
    return names(tree, ast.Store) | defined | {each.arg for each in nodes(tree, ast.arg)}


def imported(tree):
    return {(each.asname or each.name).partition(".")[0] for each in nodes(tree, ast.alias)}


def _in_temporaries(tree, random, parts_of):
    """`parts_of` gives a statement's expressions to name, each as its holder and its field."""
    count = 0
    owners = [node for node in ast.walk(tree) if not isinstance(node, ast.ClassDef)]
    blocks = [getattr(node, field, None) for node in owners for field in ("body", "orelse")]
    for block in (each for each in blocks if isinstance(each, list)):
        for statement in [each for each in block if random.random() < 0.7]:
            for holder, field in parts_of(statement):
                value = holder[field] if isinstance(holder, list) else getattr(holder, field)
                if value is None or isinstance(value, ast.Name | ast.Constant | ast.Starred):
                    continue
                count += 1
                line = ast.Assign([ast.Name(f"t{count}", ast.Store())], value)
                block.insert(block.index(statement), ast.copy_location(line, statement))
                put = list.__setitem__ if isinstance(holder, list) else setattr
                put(holder, field, ast.Name(f"t{count}", ast.Load()))


def named_results(tree, random):
    fields = {ast.Return: "value", ast.Assign: "value", ast.For: "iter"}
    _in_temporaries(tree, random, lambda s: [(s, fields[type(s)])] if type(s) in fields else [])


def named_tests(tree, random):
    _in_temporaries(tree, random, lambda s: [(s, "test")] if type(s) is ast.If else [])


def named_arguments(tree, random):
    def arguments(statement):
        is_simple = isinstance(statement, ast.Assign | ast.Return | ast.Expr)
        call = statement.value if is_simple else None
        if not isinstance(call, ast.Call) or nodes(call.func, ast.Call):
            return []
        positional = [(call.args, index) for index in range(len(call.args))]
        return positional + [(keyword, "value") for keyword in call.keywords]

    _in_temporaries(tree, random, arguments)


def neutral_names(tree, random):
    """Names that Python, pytest or a string can refer to stay as they are."""
    kept = imported(tree) | set(dir(builtins)) | {"self", "cls", "_", "benchmark"}
    kept |= {each.arg for each in nodes(tree, ast.keyword)}
    kept |= {each.attr for each in nodes(tree, ast.Attribute)}
    strings = " ".join(str(each.value) for each in nodes(tree, ast.Constant))
    kept |= set("".join(c if c.isalnum() or c == "_" else " " for c in strings).split())
    for cls in nodes(tree, ast.ClassDef):
        for member in cls.body:
            kept |= {member.name} if isinstance(member, DEFINITIONS) else names(member, ast.Store)
    kept |= {each.name for each in nodes(tree, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)}
    old = sorted(name for name in bound(tree) - kept if not name.lower().startswith("test"))
    random.shuffle(old)
    new = {name: f"n{index}" for index, name in enumerate(old)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]
        elif isinstance(node, (ast.Name, ast.arg, *DEFINITIONS)):
            field = {ast.Name: "id", ast.arg: "arg"}.get(type(node), "name")
            setattr(node, field, new.get(getattr(node, field), getattr(node, field)))


def in_main(tree, random):
    """The statements after the last definition, unless earlier code shares their variables."""
    cut = max(i + 1 for i, s in enumerate(tree.body) if isinstance(s, (*DEFINITIONS, *IMPORTS)))
    head, tail = ast.Module(tree.body[:cut], []), ast.Module(tree.body[cut:], [])
    free = {name for each in head.body for name in names(each) - bound(each)}
    shared = free.union(*[bound(s) for s in head.body if not isinstance(s, DEFINITIONS)])
    shared |= {name for each in nodes(tree, ast.Global) for name in each.names}
    if tail.body and "main" not in bound(tree) and shared.isdisjoint(bound(tail)):
        main, call = ast.parse("def main(): pass\nmain()").body
        main.body = tail.body
        tree.body = [*head.body, main, call]


def helpers_elsewhere(tree, random):
    """Some of the functions that the module uses, and that read only its imports."""
    imports = [each for each in tree.body if isinstance(each, IMPORTS)]
    known = imported(ast.Module(imports, [])) | set(dir(builtins))
    top_level = [s.name for s in tree.body if isinstance(s, DEFINITIONS)]
    used = names(tree, ast.Load)
    moved = [
        each
        for each in tree.body
        if isinstance(each, FUNCTIONS)
        and top_level.count(each.name) == 1
        and each.name in used
        and names(each) - bound(each) <= known
        and not nodes(each, ast.Global)
        and random.random() < 0.7
    ]
    for each in moved:
        link = ast.ImportFrom("helpers", [ast.alias(each.name)], 0)
        tree.body[tree.body.index(each)] = ast.copy_location(link, each)
    needed = names(ast.Module(moved, []))
    return ast.Module([*[each for each in imports if imported(each) & needed], *moved], [])


REWRITES = (named_results, named_tests, named_arguments, neutral_names, in_main, helpers_elsewhere)


def printed(tree):
    """A tree's text, and for each line of that the line that its statement first had."""
    text = ast.unparse(ast.fix_missing_locations(tree)) + "\n"
    lines = {}
    for old, new in zip(nodes(tree, ast.stmt), nodes(ast.parse(text), ast.stmt), strict=True):
        first = min([new.lineno, *[d.lineno for d in getattr(new, "decorator_list", ())]])
        lines.update(dict.fromkeys(range(first, new.end_lineno + 1), old.lineno))
    return text, lines
