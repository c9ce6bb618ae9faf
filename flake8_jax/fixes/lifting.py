"""The fix for JAX509: the library's own transform, where it takes the same arguments."""

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.state import HAIKU_LOOPS, NNX_JIT_OPTIONS
from flake8_jax.model.frames import Call
from flake8_jax.model.values import External, Function, Transformed
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.lost_updates import Loss
from flake8_jax.queries.pytrees.module_state import Hidden
from flake8_jax.source import syntax

_NEEDS_CHOICES = "the library's own transform must be told how to split keys and state"


def to_haiku(facts: Facts, transform: Call, hidden: Hidden) -> Fix:
    label = transform.name.rpartition(".")[2]
    if hidden in (Hidden.LINEN_KEY, Hidden.LINEN_PARAMETER) or label not in HAIKU_LOOPS:
        raise NoFixError(_NEEDS_CHOICES)
    if not HAIKU_LOOPS[label].issuperset(transform.arguments.keywords):
        raise NoFixError(f"`hk.{label}` does not take every option that is given here")
    if hidden is Hidden.HAIKU_PARAMETER and label != "scan":
        raise NoFixError("only `hk.scan` can create parameters")
    return _replace(facts, transform, f"haiku.{label}")


def to_nnx(facts: Facts, transform: Call, loss: Loss) -> Fix:
    made = transform.result
    if loss is Loss.PYTREE:
        raise NoFixError("each caller must take the value that is returned")
    if loss is Loss.NNX_OUTSIDE:
        raise NoFixError("the object must become an argument, which changes every call")
    if transform.name != "jax.jit" or type(made) is not Transformed:
        raise NoFixError(_NEEDS_CHOICES)
    if type(made.function) is not Function:
        raise NoFixError("`nnx.jit` needs a plain function")
    if made.is_open or not NNX_JIT_OPTIONS.issuperset(dict(made.options)):
        raise NoFixError("an option of this jit may mean something else to `nnx.jit`")
    return _replace(facts, transform, "flax.nnx.jit")


def _replace(facts: Facts, transform: Call, wanted: str) -> Fix:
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
