"""Whether a value that traced code stores will outlive the trace, and be seen there."""

import libcst as cst

from flake8_jax.model import flow
from flake8_jax.model.frames import Context, Frame, stores_in
from flake8_jax.model.values import Container, Instance, Level, Value, is_active, level_of, parts_of
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax


def holds_a_tracer(value: Value, context: Context) -> bool:
    """Also an object that was built during the trace, from traced values."""
    if level_of(value) > Level.CONCRETE:
        return True
    made = [value] if type(value) is not Container else parts_of(value)
    return any(
        type(each) is Instance
        and each.object.depth >= context.depth > 0
        and any(map(level_of, each.object.attributes.values()))
        for each in made
    )


def outlives(owner: Value, stored: Value, context: Context) -> bool:
    """Whether a container or an object was there before the trace that made `stored`."""
    if type(owner) is Container:
        return owner.depth is not None and is_newer(stored, owner.depth, context)
    if type(owner) is not Instance or owner.level is not None:
        return False
    cls = owner.cls
    if not cls.is_fully_known or cls.traits.stateful or cls.defines("__setitem__"):
        return False
    return is_newer(stored, owner.object.depth, context) and not cls.defines("__setattr__")


def is_newer(stored: Value, depth: int, context: Context) -> bool:
    """Inside jit, grad and vmap wrap only what depends on their own arguments."""
    staged_at = context.tracing.staged_at if context.tracing else 0
    return depth < context.depth and (depth < staged_at or not staged_at or is_active(stored))


def home_of(frame: Frame, name: str) -> Frame | None:
    """The function around a frame that owns one of its outer variables."""
    scopes = list(frame.enclosing())[1:]
    return next((s for s in scopes if name in s.variables and name not in s.outer_names), None)


def is_put_back(frame: Frame, target: cst.CSTNode) -> bool:
    """`old = env.sys; env.sys = new; ...; env.sys = old`."""
    if type(target) is not cst.Attribute:
        return False

    def is_it(node: cst.CSTNode | None) -> bool:
        return type(node) is cst.Attribute and node.attr.value == target.attr.value

    stores = stores_in(frame.steps)
    saved = {store.name for store in stores if is_it(store.source)} - {None}
    *_, last = (store for store in stores if is_it(store.node))
    return last.node is not target and syntax.dotted(last.source) in saved


def is_scratch(facts: Facts, frame: Frame, context: Context, target: cst.CSTNode) -> bool:
    """Whether a place is written before it is read, and read nowhere outside the trace."""
    if frame.function is None or context.guard:
        return False
    if type(target) is cst.Attribute:
        return _is_scratch_attribute(facts, frame, target)
    name = target.value if type(target) is cst.Subscript else target
    home = home_of(frame, name.value) if type(name) is cst.Name else None
    if type(name) is not cst.Name or home is None or home.function is None:
        return False
    inside, everywhere = (
        [each for each in syntax.variables(scope.body) if each.value == name.value]
        for scope in (frame.function.node, home.function.node)
    )
    statement = next(n for n in frame.site(target).ancestors() if isinstance(n, syntax.Statement))
    mentions = [each for each in inside if each in frame.values]
    is_written_first = [n for n in syntax.variables(statement) if n in inside] == mentions[:1]
    is_private = len(everywhere) == len(inside) + 1 and name.value not in home.parameters
    return is_private and is_written_first and len(mentions) > 1


def _is_scratch_attribute(facts: Facts, frame: Frame, target: cst.Attribute) -> bool:
    store = next((step for step in frame.steps if step.node is target), None)
    reads = facts[_attribute_reads].get(target.attr.value, [])
    if store is None or not flow.is_on_every_pass(store):
        return False
    statement = frame.site(target).ancestors()[1]
    end = frame.site(statement).range.end
    for reader, node in reads:
        if reader is frame and reader.site(node).range.start < end:
            return False
        runs = facts.program.runs[reader.function.node] if reader.function else [reader]
        is_imagined = not reader.real_callers and any(run.context.tracing for run in runs)
        if not reader.context.tracing and not is_imagined:
            return False
    after = {
        f
        for s in frame.steps[store.index :]
        for t in getattr(s, "targets", ())
        for f in t.frame.reachable()
    }
    traced = [reader for reader, _ in reads if reader.context.tracing]
    return bool(traced) and all(reader is frame or reader in after for reader in traced)


def _attribute_reads(facts: Facts) -> dict[str, list[tuple[Frame, cst.Attribute]]]:
    found: dict[str, list[tuple[Frame, cst.Attribute]]] = {}
    for frame in facts.frames:
        for _, node in frame.attribute_reads:
            found.setdefault(node.attr.value, []).append((frame, node))
    return found
