"""How each function of a file was seen, by the file's own analysis and by its importers'."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from flake8_jax import collector, engine
from flake8_jax.analyser import with_more_stack
from flake8_jax.explanation import Explanation, LostCall, TracedRun
from flake8_jax.finding import Range
from flake8_jax.observation import Observations, observe
from flake8_jax.placement import in_other_file
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source.functions import functions_in


class Explained(NamedTuple):
    functions: list[Explanation]  # one for each `def`
    warnings: list[str]  # of what was not analysed
    involves_jax: bool


def explain(text: str, path: Path | None, settings: Settings, project: Project) -> Explained:
    """Raises what the parser does."""
    functions = functions_in(text)
    seen: dict[int, list[TracedRun | LostCall]] = defaultdict(list)
    followed: set[Range] = set()
    with engine.surveying(text, path, settings, project) as survey:
        for source, analysis in survey.analyses.items():
            if not analysis.coverage:
                continue  # it has nothing to do with JAX
            code = project.code_of(str(source)) if source else text
            here = source and survey.path
            found = _observations(code, source or survey.path, settings, project)
            for (home, line), (notes, calls) in found.items():
                if home == here:
                    followed |= calls
                    seen[line] += [_moved(each, source, survey.path, project) for each in notes]
    explanations = []
    for name, where in functions:
        notes = list(dict.fromkeys(seen[where.start.line]))
        traces = tuple(each for each in notes if isinstance(each, TracedRun))
        # Who else is given a function matters only if no trace of it was seen.
        gaps = {
            (each.path, each.range): each
            for each in reversed(notes)
            if isinstance(each, LostCall)
            and (not traces if each.is_given_the_function else each.range not in followed)
        }
        kept = tuple(reversed(gaps.values()))
        explanations.append(Explanation(name, where, traces, kept))
    warnings = [each.finding.message for each in survey.own.mistakes if each.is_notice]
    warnings += filter(None, [survey.importers.warning()])
    return Explained(explanations, warnings, any(a.coverage for a in survey.analyses.values()))


def _observations(
    text: str, path: Path | None, settings: Settings, project: Project
) -> Observations:
    def work() -> Observations:
        with collector.paused(), project.checking():
            module = project.outline_checked(text, path, None)
            return with_more_stack(partial(observe, module, settings, project))

    return project.remembered((observe, path, text, settings), work)


def _moved(
    note: TracedRun | LostCall, source: Path | None, home: Path | None, project: Project
) -> TracedRun | LostCall:
    """A note from the analysis of `source`, with its place as the explained file names it."""
    if source is None:
        return note
    if note.path is not None:
        return note._replace(path=None) if note.path == home else note
    place = in_other_file(project.document_of(str(source)), source, note.range)
    return note._replace(path=source, range=place.range)
