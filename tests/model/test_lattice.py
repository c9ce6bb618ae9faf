"""Join is commutative, associative and idempotent, so the order of branches does not matter."""

import libcst as cst
from hypothesis import given, settings
from hypothesis import strategies as st

from flake8_jax.model.classes import Class, Object
from flake8_jax.model.lattice import join
from flake8_jax.model.values import (
    AXIS,
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Array,
    Clock,
    Const,
    Container,
    DType,
    External,
    Function,
    Instance,
    Level,
    Library,
    Scalar,
    Shape,
    Tree,
)

CLASSES = [Class(cst.parse_statement(f"class {name}: pass"), None, []) for name in "AB"]
OBJECTS = [made for cls in CLASSES for made in (Object(cls), Object(cls), cls.generic)]
FUNCTIONS = [Function(cst.parse_expression("lambda: 0"), None) for _ in range(3)]


def among(*options):
    return st.sampled_from(options)


levels, flags = among(*Level), st.booleans()
arrays = st.builds(
    Array,
    level=levels,
    library=among(*Library),
    dtype=st.builds(
        DType, among(None, "int", "float"), among(None, True, False), among(None, "float32")
    ),
    shape=st.builds(Shape, among((), (Const(2),), (Const(3),), (Const(2), AXIS)), flags),
    active=flags,
    is_range=flags,
)
kinds = [
    among(Const(1), Const(2), Const(1.0), Const("a"), Scalar(), Scalar(int), Scalar(int, usual=3)),
    arrays | st.builds(Tree, levels, flags, flags) | st.just(MAYBE_TRACED),
    st.builds(Instance, among(*OBJECTS), st.none(), st.none() | levels, flags, flags)
    | among(*FUNCTIONS, *CLASSES, External("jax.jit"), External("os.sep")),
    among(*[Clock(object()) for _ in range(3)]),
]


def containers(items):
    kind, depth = among("tuple", "dict"), among(None, 0)
    listed = st.lists(items, max_size=2).map(tuple)
    return st.builds(Container, kind, listed, keys=among(None, ("a",)), depth=depth) | st.builds(
        Container, kind, element=items, length=among(UNKNOWN, Const(2)), depth=depth
    )


# Values of unlike kinds just join to unknown, so most examples take all three from one kind.
families = [kind | st.just(NONE) for kind in kinds]
families += [containers(kind | containers(kind)) | st.just(NONE) for kind in families]
families.append(st.one_of(*families, st.just(UNKNOWN)))
triples = st.one_of([st.tuples(family, family, family) for family in families])


@settings(derandomize=True, database=None, deadline=None, max_examples=2000)
@given(triples)
def test_the_laws_of_join(triple):
    a, b, c = triple
    assert join(a, a) == a
    assert join(a, b) == join(b, a)
    assert join(join(a, b), c) == join(a, join(b, c))
    assert join(a, join(a, b)) == join(a, b)
