"""The fix for JAX509: the library's own transform, where it takes the same arguments."""

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.state import HAIKU_LOOPS, NNX_JIT_OPTIONS
from flake8_jax.model.frames import Call
from flake8_jax.model.values import External, Function, Transformed
from flake8_jax.queries.classes.lost_updates import Kind, Lost
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax

_HAIKU = (Kind.HAIKU_KEY, Kind.HAIKU_STATE, Kind.HAIKU_PARAMETER)


def lift(facts: Facts, transform: Call, lost: Lost) -> Fix:
    wanted = _lifted(transform, lost)
    editor = Editor(facts, transform.frame)
    raw = External(transform.name)
    nodes = syntax.walk(transform.node, into_scopes=False)
    written = next((node for node in nodes if transform.frame.value(node) == raw), None)
    if written is None:
        raise NoFixError("the transform is named somewhere else, where other code may use it")
    spelling = naming.spelling(editor, wanted, transform.node)
    editor.replace(written, spelling)
    return editor.fix(
        f"Use {spelling}", may_change="the results, since the updates now take effect"
    )


def _lifted(transform: Call, lost: Lost) -> str:
    made, label = transform.result, transform.name.rpartition(".")[2]
    if lost.kind in _HAIKU and label in HAIKU_LOOPS:
        if not HAIKU_LOOPS[label].issuperset(transform.arguments.keywords):
            raise NoFixError(f"`hk.{label}` does not take every option that is given here")
        if lost.kind is Kind.HAIKU_PARAMETER and label != "scan":
            raise NoFixError("only `hk.scan` can create parameters")
        return f"haiku.{label}"
    if lost.kind is Kind.PYTREE:
        raise NoFixError("each caller must take the value that is returned")
    if lost.kind is Kind.NNX_OUTSIDE:
        raise NoFixError("the object must become an argument, which changes every call")
    if lost.kind is not Kind.NNX or label != "jit" or type(made) is not Transformed:
        raise NoFixError("the library's own transform must be told how to split keys and state")
    if type(made.function) is not Function:
        raise NoFixError("`nnx.jit` needs a plain function")
    if made.is_open or not NNX_JIT_OPTIONS.issuperset(dict(made.options)):
        raise NoFixError("an option of this jit may mean something else to `nnx.jit`")
    return "flax.nnx.jit"
