"""`flake8-jax explain`: how each function was seen, so that silence can be read."""

import argparse
import os
import sys
from pathlib import Path
from typing import NamedTuple

from flake8_jax import limits, notices
from flake8_jax.cli.discovery import Discovery
from flake8_jax.cli.formats import machine
from flake8_jax.cli.setting_up import read_selection, warn_excluded, warn_of_unmatched_patterns
from flake8_jax.cli.terminal import Paint, Progress, complain, plural, printable
from flake8_jax.explaining import explain
from flake8_jax.explanation import Explanation
from flake8_jax.finding import Range
from flake8_jax.frontend import wording
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import parsing
from flake8_jax.source.document import Document, Location
from flake8_jax.source.encoding import UnreadableError
from flake8_jax.source.opening import open_document

_DONE, _ERROR = 0, 2


class _Function(NamedTuple):
    filename: str
    document: Document
    explanation: Explanation

    def locate(self, path: Path | None, span: Range) -> tuple[str, Location]:
        if path is None:
            return self.filename, self.document.locate(span)
        is_near = not os.path.isabs(self.filename) and path.drive == Path.cwd().drive
        return os.path.relpath(path) if is_near else str(path), Location(span)

    def cite(self, path: Path | None, span: Range) -> str:
        name, location = self.locate(path, span)
        cell = "" if location.cell is None else f"cell {location.cell}:"
        return f"{name}:{cell}{location.range.start.line}"


def run(args: argparse.Namespace) -> int:
    selection = read_selection(args)
    if selection is None:
        return _ERROR
    found, project = Discovery(args.paths, selection), Project()
    for path in found.excluded:
        warn_excluded(path)
    warn_of_unmatched_patterns(selection, project, found.files)
    functions: list[_Function] = []
    errors = [f"{error.filename}: {error.strerror}" for error in found.errors]
    warnings: list[str] = []
    with Progress(len(found.files), quiet=args.quiet) as progress:
        for path in found.files:
            try:
                functions += _explain_file(path, selection.settings, project, warnings)
            except OSError as error:
                errors.append(f"{path}: {error.strerror}")
            except UnreadableError as error:
                warnings.append(f"{path}: {notices.unchecked(error).message}")
            except parsing.REFUSALS as error:
                warnings.append(f"{path}: {notices.unparsable(error).message}")
            except Exception as error:
                errors.append(f"{path}: {notices.failure('the analysis', 1, error).message}")
            progress.advance()

    if args.output_format == "json":
        sys.stdout.write(machine.dump([_as_json(each) for each in functions]))
    else:
        paint = Paint(sys.stdout, args.color)
        sys.stdout.writelines(_as_text(each, paint) for each in functions)
    sys.stdout.flush()
    for warning in warnings:
        complain(f"warning: {warning}")
    for message in errors:
        complain(f"error: {message}")
    if args.output_format == "text" and not args.quiet and not errors:
        print(_summary(functions), file=sys.stderr)
    return _ERROR if errors else _DONE


def _explain_file(
    path: str, settings: Settings, project: Project, warnings: list[str]
) -> list[_Function]:
    document = open_document(path, Path(path).read_bytes())
    if fault := limits.size_fault(document.code):
        raise UnreadableError(fault)
    explanations, unseen, _ = explain(document.code, Path(path), settings, project)
    unseen += [each.message for each in document.skipped]
    warnings += [f"{path}: {document.reword(each)}" for each in unseen]
    return [_Function(path, document, each) for each in explanations]


def _as_text(function: _Function, paint: Paint) -> str:
    explanation = function.explanation
    where = paint(printable(function.cite(None, explanation.range)), "bold")
    verdict = paint(wording.verdict(explanation), "green" if explanation.traces else "yellow")
    details = wording.details(explanation, function.cite)
    lines = [f"{where}: {printable(explanation.name)} is {verdict}"]
    return "\n    ".join([*lines, *map(printable, details)]) + "\n"


def _as_json(function: _Function) -> dict[str, object]:
    explanation = function.explanation

    def place(path: Path | None, span: Range) -> dict[str, object]:
        name, location = function.locate(path, span)
        return {"filename": name, **machine.location_fields(location)}

    gaps = []
    for gap in explanation.gaps:
        setting, value = wording.setting_for(explanation, gap)
        gaps.append(
            {
                "callee": gap.callee,
                **place(gap.path, gap.range),
                "reason": gap.reason,
                "is_given_the_function": gap.is_given_the_function,
                "setting": setting,
                "value": value or None,
            }
        )
    traces = [
        {"transform": transform, **place(path, span), "parameters": dict(parameters)}
        for transform, path, span, parameters in explanation.traces
    ]
    return {
        "function": explanation.name,
        **place(None, explanation.range),
        "traced": bool(traces),
        "traces": traces,
        "not_followed": gaps,
    }


def _summary(functions: list[_Function]) -> str:
    traced = sum(bool(each.explanation.traces) for each in functions)
    summary = f"Checked as traced: {traced:,} of {plural(len(functions), 'function')}."
    if traced < len(functions):
        summary += " If JAX traces another, name it in the jax-traced setting."
    return summary
