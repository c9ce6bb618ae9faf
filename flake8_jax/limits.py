"""Every limit that can drop a finding or a fix. docs/performance.md lists the main ones."""

# Past one of these, JAX001 says what was not checked.
MAX_DEPTH = 300
MAX_STATEMENT_NODES = 20_000
MAX_LINES = 100_000
# Of a checked file's code. Python's own syntax tree takes about 1 GB at either.
MAX_FILE_LINES = 250_000
MAX_FILE_CHARACTERS = 8_000_000
MAX_IMPORTED_BYTES = 2_000_000
MAX_RECURSION = 20_000  # Python frames
MAX_CALL_DEPTH = 60

# Past one of these, an import or a value is unknown, and the rules stay quiet about it.
MAX_FOLDERS_UP = 4  # searched for an imported module
MAX_IMPORTS_TO_SETUP = 2  # followed in search of code that patches or configures JAX
MAX_MODULE_ALIASES = 4  # in a row, as in `ops = jax.ops`. Real code has one, and a cycle has no end
MAX_UNRELATED_DEPTH = 3  # calls into other modules that are given no tracer, key or model
# Of imported functions for one file. Then only calls that surely bear on it are followed, so that
# a file of a large library does not evaluate the whole of it.
MAX_IMPORTED_RUNS = 300
MAX_RUNS = 200  # of one function, each for another kind of caller
# Later runs of a function are told less, so that they are likelier to be alike.
RUNS_WITH_NUMBERS = 6  # these keep numbers and shapes
RUNS_WITH_CONSTANTS = 24  # these keep names and objects, which choose branches
MAX_TRACE_DEPTH = 3  # nested transforms that are told apart; each depth costs a run
MAX_DOTS = 8  # in the name of a library's attribute, which `x = x.next` would extend for ever
MAX_FOLDED_NUMBER = 10**12  # larger constants are not computed, since `9**9**9` would not end
MAX_FOLDED_EXPONENT = 32
MAX_FOLDED_TEXT = 500  # characters; `s = s + s` doubles them
# Evaluated in other modules for one file. After that, each of their functions runs again only if
# it is given other functions or models. Few files come near it, and some would take seconds.
MAX_IMPORTED_EXPRESSIONS = 10_000
MAX_INSTANCES = 32  # of one class, each with its own attributes
MAX_ITEMS = 200  # of a list or dict, told apart
MAX_PARTS = 2000  # of one value
MAX_TRANSFORMS = 24  # around one function
MAX_FORMULA_DEPTH = 12  # operations between a `where`, norm or root and what it guards
MAX_NODES_FOLLOWED = 2000  # by one question about origins or uses, to keep a long function linear
MAX_JOINT_NODES = 50_000  # by one question about all the objects that a file's code may change
MAX_NODES_SEARCHED = 5000  # for the data that one draw meets; a vmap may hold a whole training run
MAX_REPEATS = 8  # loops around one call, innermost first; callers multiply them
MAX_HASHED_DEPTH = 6  # records inside a static argument, which may hold itself
MAX_CALLERS_TRIED = 32  # for one mistake that depends on the arguments, since chains multiply
MAX_CALLS_COMPARED = 16  # of one jit, with each other: the nearest before a store, and after it
MAX_CARRIED_FIELDS = 4  # `a.b.c` of a loop's variable; with `node = node.next` they never end
MAX_TIMED_TEXT = 290  # characters given to `timeit`: too few to pass the limit on nesting
MAX_METHODS_FIXED = 20  # of one class that each offer the whole class's fix, which is quadratic
MAX_METHOD_INPUTS = 8  # that a fix makes of attributes; more would read worse than a pytree
MAX_OPTIONS = 16  # functions or classes that one value may be
MAX_CALL_CHAIN = 3  # calls in the name of a library's object, as in `a().b().c()`
MAX_CANDIDATES = 3  # classes that an unknown object may belong to
MAX_KEY_CHOICES = 4  # keys that one value may be; each branch that splits doubles them
MAX_KEY_USES = 64  # that a function shows its callers, nearest the root first; calls multiply them
MAX_EARLIER_KEY_USES = 16  # that a use of the same key is compared with, which keeps it linear

# What a running kernel checks each new cell with.
MAX_EARLIER_LINES = 400  # of earlier cells, so that the delay does not grow with the session
MAX_RUNS_SINCE_EDIT = 5  # a cell without an id is compared for likeness with so many before it

# What `profile` reports. These count compiles and equations, which a busy machine leaves alone.
MIN_COMPILES = {  # of one function at one line, by what changed between them
    "function": 3,  # a second one is often a warm-up
    "object": 3,
    "value": 4,  # a flag has two values, and a mode three
    "shape": 8,  # a last batch, or a few buckets, is healthy
    "structure": 4,
    "dtype": 4,
    "weak type": 2,  # it changes only once, and is never meant
    "unknown": 4,
}
MIN_UNROLLED_PASSES = 32  # more than most models have layers
MIN_UNROLLED = ((MIN_UNROLLED_PASSES, 100), (10, 2000))  # passes and equations that slow XLA
MIN_SPLIT_PASSES = 10  # each split lowers to a whole hash function
MIN_EAGER_SECONDS = 0.3  # of CPU time: 30 samples, enough to trust a share
MIN_EAGER_SHARE = 0.25  # of the run's CPU time, imports aside
MIN_SHOWN_SECONDS = 0.1  # a cheaper entry is folded into one line of the text
MIN_SHOWN_SHARE = 0.05  # of the run; likewise
MAX_CHANGES_SHOWN = 3  # in one cause, to keep it to a line or two
# What watching may cost.
SAMPLE_SECONDS = 0.01
SAMPLES_PER_RATE = 2000  # then the interval grows, so a day's run keeps under 200,000 samples
MAX_SNAPSHOT_FACTS = 20_000  # about 5,000 arrays of one call
MAX_SNAPSHOT_DEPTH = 6  # into a static value, which may hold a cycle
MAX_PENDING_SPANS = 100_000  # traces that no compile has followed

# Past one of these, some importers of a file are not analysed for its sake, and a warning says so.
# What they bring about in it is then reported at their own calls.
MAX_PROJECT_FILES = 5000  # modules and notebooks; a first scan of so many takes a few seconds
MAX_PROJECT_FOLDERS = 5000
MAX_IMPORTERS = 500  # of one file, which keeps a run over a whole project linear
MAX_IMPORTER_CHARACTERS = 2_000_000  # of all of them: some 50,000 lines, or ten seconds
# Beyond one of these, compiling again is left to strict mode.
FEWEST_RECOMPILES = 3  # two compiles in place of one are seldom worth a change
FEWEST_PASSES_OF_A_RUN = 100  # a loop this long outweighs the one compile that serves it
MOST_SPLITS_OF_A_NOTE = 8  # so many unrolled splits and draws compile in about a second
MAX_TRACED_OPERAND = 10_000  # beside a rolled loop's index, which has only 32 bits once traced

TOO_DEEP = f"it nests or chains more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"it has more than {MAX_STATEMENT_NODES:,} parts"
TOO_MANY_CALLS = f"it is more than {MAX_CALL_DEPTH} calls deep"
TOO_LONG = f"it lies past line {MAX_LINES:,}"
TOO_MANY_BYTES = f"it is larger than {MAX_IMPORTED_BYTES // 1_000_000} MB"
# In each notice that a RecursionError causes, and in no other.
OUT_OF_STACK = "too deeply"


def size_fault(code: str) -> str:
    """Why a file is too large to check, as a clause. Empty if it is not."""
    if len(code) > MAX_FILE_CHARACTERS:
        return f"it has more than {MAX_FILE_CHARACTERS:,} characters of code"
    if code.count("\n") > MAX_FILE_LINES:
        return f"it has more than {MAX_FILE_LINES:,} lines"
    return ""


class LimitError(Exception):
    """A statement is past a limit. The message says which, as a clause."""
