"""The analysis of one file, as the rules see it."""

from flake8_jax.analysis.changes import Changes
from flake8_jax.analysis.donation import Donations
from flake8_jax.analysis.evaluation import entries
from flake8_jax.analysis.evaluation.program import Program
from flake8_jax.analysis.keys import Keys
from flake8_jax.analysis.loops import Loops
from flake8_jax.analysis.pending import Pending
from flake8_jax.analysis.repetition import Repetition
from flake8_jax.analysis.self_state import SelfState
from flake8_jax.analysis.spans import Spans
from flake8_jax.analysis.warmth import Warmth
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Outline, Unit


class Facts:
    """Evaluates the given units. Each attribute answers one kind of question."""

    def __init__(self, module: Outline, units: set[Unit], settings: Settings) -> None:
        self.module = module
        self.settings = settings
        self.program = program = Program(module, settings)
        self.failures = entries.evaluate(program, units)
        self.frames = list(program.frames)
        self.keys = Keys()
        self.donations = Donations()
        self.loops = Loops(module)
        self.repetition = Repetition(program)
        self.changes = Changes(program)
        self.self_state = SelfState(program, self.changes)
        self.pending = Pending()
        self.spans = Spans(program, self.pending)
        self.warmth = Warmth(program, self.spans, self.repetition)
