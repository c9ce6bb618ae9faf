"""Draws that are the same in every member of a vmap, and on every device of a pmap or shard_map."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_jax.dataflow import calls, origins, uses
from flake8_jax.dataflow.building import argument_node, graph_of
from flake8_jax.dataflow.nodes import Node, Op, Slot, is_from_outside, root_and_path
from flake8_jax.dataflow.uses import UseKind
from flake8_jax.library import randomness
from flake8_jax.limits import MAX_NODES_SEARCHED
from flake8_jax.model.frames import Call, Crossing, Target
from flake8_jax.model.signatures import signature_of
from flake8_jax.model.values import Array, is_key
from flake8_jax.queries.keys.consumers import Usage, may_consume
from flake8_jax.queries.keys.key_uses import KeyUse, KeyUses

_AXIS_INDEX = "jax.lax.axis_index"


class SharedDraw(NamedTuple):
    use: KeyUse  # in the mapped function; or the mapped call, if that is the sampler itself
    crossing: Crossing
    is_harmful: bool  # it meets mapped data, or makes the members of a batch identical
    replicated_by: Node | None = None

    @property
    def is_on_devices(self) -> bool:
        return self.crossing.transformed.transform.is_parallel


def shared_draws(key_uses: KeyUses, call: Call) -> Iterator[SharedDraw]:
    """Those that a call brings about, where the members were meant to differ."""
    mapping = [each for each in call.crossings if calls.maps(each)]
    if not mapping or mapping[0].transformed.transform.lifts_modules:
        return
    if not call.targets and may_consume(call):
        yield from _by_the_call_itself(key_uses, call, mapping[0])
    for target in () if mapping[0].arguments.is_open else calls.targets_run(call):
        if found := key_uses.of(target.frame):
            yield from _Members(call, mapping, target).draws(found)


def _by_the_call_itself(key_uses: KeyUses, call: Call, crossing: Crossing) -> Iterator[SharedDraw]:
    """As in `vmap(categorical, in_axes=(None, 0))(key, logits)`."""
    mapped = [each for key, each in crossing.arguments.items() if calls.is_mapped(crossing, key)]
    if any(is_key(each.value) for each in mapped):
        return
    nodes = [argument_node(call, each) for each in mapped]
    for use in key_uses.of(call.frame):
        if (
            use.node.step is call
            and _draws(use)
            and use.consumer.key not in nodes
            and use.is_needed
        ):
            yield SharedDraw(use, crossing, _makes_noise(use))


def _draws(use: KeyUse) -> bool:
    return use.consumer.draws and use.usage is not Usage.INIT


def _makes_noise(use: KeyUse) -> bool:
    """False for a shuffle, and for code that may draw nothing."""
    return use.usage is not Usage.UNSEEN and use.node.name not in randomness.SHUFFLES


class _Members:
    """What differs between the members of one mapped call, as its function sees it."""

    def __init__(self, call: Call, mapping: list[Crossing], target: Target) -> None:
        self._call = call
        self._crossing = mapping[0]
        self._target = target
        parameters = graph_of(target.frame).parameters
        # Each transform is known to leave a parameter whole, or else it counts as mapped.
        whole = set(target.bound).intersection(*map(self._whole, mapping))
        self._mapped = {parameters[name] for name in target.bound.keys() - whole}

    def _whole(self, crossing: Crossing) -> set[str]:
        signature = signature_of(crossing.transformed.function)
        if signature is None or signature.star or signature.double_star:
            return set()
        keys = [key for key, _ in crossing.arguments.items() if calls.is_mapped(crossing, key)]
        return self._target.bound.keys() - {signature.name_of(key) for key in keys}

    def draws(self, found: list[KeyUse]) -> Iterator[SharedDraw]:
        drawing = list(filter(_draws, found))
        shared = [use for use in drawing if self._is_shared(use)]
        # A function that has a key for each member as well shares the other on purpose.
        is_meant = len(shared) < len(drawing)
        for use in shared:
            if not use.is_needed:
                continue
            if self._are_identical():
                yield SharedDraw(use, self._crossing, use.usage is not Usage.UNSEEN)
            elif met := self._met_by(use):
                is_data = not is_meant and _makes_noise(use) and any(map(_is_data, met))
                yield SharedDraw(use, self._crossing, is_data, self._replication(use.lineage.root))

    def _are_identical(self) -> bool:
        """Whether a batch reads nothing that is mapped. Devices are given copies that way."""
        if self._crossing.transformed.transform.is_parallel:
            return False
        if any(any(uses.uses(each)) for each in self._mapped):
            return False
        reached = self._target.frame.reachable()
        return all(call.name != _AXIS_INDEX for each in reached for call in each.calls.values())

    def _is_shared(self, use: KeyUse) -> bool:
        root = use.lineage.root
        indices = [each for lineage in use.lineage.chain() if (each := lineage.address.edge.picker)]
        if any(each.arm for each in use.lineage.chain()) or any(map(self._may_differ, indices)):
            return False
        if root.name in randomness.SEEDERS:
            return not self._may_differ(root)
        if not is_from_outside(root):
            return False
        return root_and_path(root)[0] not in self._mapped or bool(self._replication(root))

    def _replication(self, key: Node) -> Node | None:
        """The call that copied a mapped key, or the state that holds it, to every device."""
        parameter, _ = root_and_path(key)
        argument = self._target.bound.get(parameter.variable.name) if parameter.variable else None
        given = argument_node(self._call, argument) if parameter in self._mapped else None
        sources = origins.origins(given) if given else ()
        return next((each for each in sources if each.name in randomness.REPLICATING), None)

    def _may_differ(self, node: Node) -> bool:
        return any(
            each.name == _AXIS_INDEX
            or each.op is Op.UNKNOWN
            or (each.call and each.call.is_opaque)
            or root_and_path(each)[0] in self._mapped
            for each in origins.derivation(node, lambda each: not is_from_outside(each))
        )

    def _mapped_among(self, nodes: Iterable[Node]) -> set[Node]:
        return self._mapped.intersection(root_and_path(each)[0] for each in nodes)

    def _met_by(self, use: KeyUse) -> set[Node]:
        """The mapped parameters that the draw is made for, or that its noise is combined with."""
        skipped = (*use.consumer.labels, Slot.CALLEE)
        others = [each for label, each in use.node.labelled() if label not in skipped]
        searched: set[Node] = set()
        sources = _made_from(others, searched)
        measured = [each.inputs[0] for each in sources if origins.is_metadata(each) and each.inputs]
        met = self._mapped_among(sources + _made_from(measured, searched))
        for found in () if met else uses.uses(use.node, uses.is_computation):
            if found.user and found.anchor.frame is self._target.frame:
                user = calls.inline_through(found.user, found.via)
                if met := self._mapped_among(_made_from(user.inputs, searched)):
                    break
        return met


def _made_from(nodes: Iterable[Node], searched: set[Node]) -> list[Node]:
    """What these are computed from, short of a sum over the members and of what was `searched`."""

    def goes_past(node: Node) -> bool:
        if node in searched or len(searched) == MAX_NODES_SEARCHED:
            return False
        searched.add(node)
        return not is_from_outside(node) and node.name not in randomness.POOLING

    return [each for node in nodes for each in origins.derivation(node, goes_past)]


def _is_data(parameter: Node) -> bool:
    """False for a model or its weights, and for a number that each member has its own value of."""
    if type(parameter.value) is Array and parameter.value.is_scalar:
        return False
    for use in uses.uses(parameter):
        call = use.user.call if use.user else None
        is_weights = call is not None and call.method_name in ("apply", "apply_fn")
        is_first = use.user is not None and use.user.input(0) is use.node
        if use.kind is UseKind.CALLED or (is_weights and is_first):
            return False
    return True
