"""Whether a function would treat a tuple as it treats a list.

This reads the text and not the evaluation, so that branches which were not taken count too.
"""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.library.names import words
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Member
from flake8_jax.queries.tracing import concretization
from flake8_jax.source import scopes, syntax
from flake8_jax.source.piece import Site

_DISPLAYS = (cst.List, cst.ListComp, cst.Set, cst.SetComp)
_MUTATORS = CONTAINER_MUTATORS | words("sort reverse discard copy")
_ITERATING = words("len sum min max sorted enumerate reversed tuple list", "builtins.") | words(
    "math.prod numpy.prod jax.numpy.array jax.numpy.asarray jax.numpy.transpose"
)
_SHAPE_METHODS = words("reshape transpose sum mean max min")


def mentions(frames: list[Frame], name: str) -> Iterator[tuple[Frame, Site]]:
    """Each mention of a parameter, and of the variables and parameters that it is passed on to."""
    queue = [(frame, name) for frame in frames]
    for frame, variable in queue:
        for node in scopes.mentions(frame.function.node.body, variable) if frame.function else ():
            use = frame.site(node)
            yield frame, use
            parent, above = use.ancestors()[:2]
            heirs = [(frame, syntax.dotted(each) or "") for each in scopes.targets_of(parent)]
            heirs = heirs if type(parent) is cst.Assign and len(heirs) == 1 else []
            for callee, bound, _ in frame.calls[above].targets if above in frame.calls else ():
                heirs += [(callee, n) for n, each in bound.items() if each.site == use]
            queue += [each for each in heirs if each not in queue]


def needs_a_list(use: Site) -> bool:
    """Whether the callee changes it, indexes with it, or joins it to or compares it with a list."""
    parent, above = use.ancestors()[:2]
    if type(parent) is cst.Attribute:
        return parent.attr.value in _MUTATORS
    if type(parent) is cst.BinaryOperation:
        return isinstance(parent.left, _DISPLAYS) or isinstance(parent.right, _DISPLAYS)
    if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
        test = parent if type(parent) is cst.Comparison else above
        sides = [getattr(each, "comparator", each) for each in syntax.children(test)]
        return any(type(each) is cst.List for each in sides)
    if type(parent) is cst.Index:
        return True
    if type(parent) is cst.Arg and type(above) is cst.Call:
        return syntax.dotted(above.func) in (
            "isinstance",
            "type",
        ) and "tuple" not in syntax.names_in(above)
    if type(parent) is cst.AugAssign:
        return parent.target is use.node
    is_stored = (
        isinstance(above, cst.AssignTarget | cst.AugAssign | cst.Del) and above.target is parent
    )
    return type(parent) is cst.Subscript and is_stored


def treats_alike(frame: Frame, use: Site) -> bool:
    """Whether it is only iterated, indexed or unpacked there, or is a shape or an axis."""
    parent, above = use.ancestors()[:2]
    if isinstance(parent, cst.For | cst.CompFor):
        return parent.iter is use.node
    if type(parent) is cst.Subscript:
        return syntax.sole_index(parent) is not None
    if type(parent) is cst.ComparisonTarget:
        return isinstance(parent.operator, cst.In | cst.NotIn)
    if type(parent) is cst.Assign:
        return all(type(each.target) is cst.Tuple for each in parent.targets)
    if type(parent) is cst.Arg and above in frame.calls:
        return bool(parent.star) or _takes_either(frame.calls[above], use.node)
    return type(parent) is cst.StarredElement


def _takes_either(call: Call, argument: cst.CSTNode) -> bool:
    if type(call.callee) is Member:
        return call.callee.name in _SHAPE_METHODS
    is_iterated = call.name in _ITERATING and len(call.arguments.all()) == 1
    return is_iterated or call.name == "builtins.zip" or concretization.is_size(call, argument)
