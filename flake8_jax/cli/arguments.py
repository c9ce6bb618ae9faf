"""The command line's grammar."""

import argparse
import sys
from collections.abc import Iterable
from typing import Any

from flake8_jax.plugin.options import OPTIONS
from flake8_jax.version import __version__

# flake8's options, which it parses itself: (flags, name of the value or None, help).
_FLAKE8_OPTIONS = (
    ("--select", "CODES", "report only these codes or prefixes"),
    ("--extend-select", "CODES", "report these as well"),
    ("--ignore", "CODES", "do not report these, replacing the configured list"),
    ("--extend-ignore", "CODES", "do not report these either"),
    ("--per-file-ignores", "PATTERN:CODES", "do not report these in matching files"),
    ("--disable-noqa", None, "report lines with a `# noqa` comment too"),
    ("--exclude", "PATTERNS", "skip these files and folders, replacing the configured list"),
    ("--extend-exclude", "PATTERNS", "skip these as well"),
    ("--filename", "PATTERNS", "in folders, check files with these names"),
    ("--stdin-display-name", "PATH", "the path of the text on stdin"),
    ("--config", "FILE", "read this config file and no other"),
    ("--append-config", "FILE", "read this config file as well"),
    ("--toml-config", "FILE", "read [tool.flake8] from this file"),
    ("--isolated", None, "do not look for a config file"),
    ("-j --jobs", "N", "the number of processes (default: auto)"),
    *[(option.flag, option.value, option.help) for option in OPTIONS],
)
_BEAR_ON_SIGHT = (
    *("--exclude", "--extend-exclude", "--filename"),
    *("--config", "--append-config", "--toml-config", "--isolated"),
    *("--jax-strict", "--jax-traced", "--jax-jit-wrappers", "--no-cache"),
)


class _ForFlake8(argparse.Action):
    def __call__(
        self, parser: object, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        name = self.option_strings[-1]
        namespace.flake8 = [*namespace.flake8, name if self.nargs == 0 else f"{name}={value}"]


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="flake8-jax", description="Find and fix the mistakes that JAX is silent about."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser(
        "check", help="check files and notebooks", usage="%(prog)s [options] [PATH ...]"
    )
    _add_check_options(check)
    explain = commands.add_parser(
        "explain",
        help="say which functions were checked as traced, and where sight was lost",
        usage="%(prog)s [options] [PATH ...]",
    )
    _add_explain_options(explain)
    profile = commands.add_parser(
        "profile",
        help="run a program, and say why it compiles and where it runs without jit",
        usage="%(prog)s [options] (SCRIPT | -m MODULE) [ARG ...]",
        allow_abbrev=False,  # or the program's own `--out` would be called ambiguous
    )
    _add_profile_options(profile)
    rule = commands.add_parser("rule", help="explain a rule, or list them all")
    rule.add_argument("rule", nargs="?", metavar="RULE", help="a code or a name")
    server = commands.add_parser("server", help="run the language server on stdin and stdout")
    # Some editors pass this to every server.
    server.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)

    if argv[:1] == ["profile"]:
        return _parse_profile(profile, argv[1:])
    if argv[:1] == ["explain"]:
        return _parse_with_paths(explain, argv[1:])
    if argv[:1] != ["check"]:
        return parser.parse_args(argv)
    args = _parse_with_paths(check, argv[1:])
    if conflict := _conflict(args):
        check.error(conflict)
    return args


def _parse_with_paths(command: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Paths may stand on both sides of an option, which a subcommand does not allow by itself."""
    cut = argv.index("--") if "--" in argv else len(argv)
    args = command.parse_intermixed_args(argv[:cut])
    args.paths = [*args.paths, *argv[cut + 1 :]] or ["."]
    return args


def _add_check_options(check: argparse.ArgumentParser) -> None:
    check.set_defaults(command="check", flake8=[])
    check.add_argument(
        "paths", nargs="*", metavar="PATH", help="files or folders, or - for stdin (default: .)"
    )

    def switch(group: Any, flags: str, text: str) -> None:
        group.add_argument(*flags.split(), action="store_true", help=text)

    changes = check.add_argument_group("changing files")
    switch(changes, "--fix", "apply the safe fixes")
    switch(changes, "--unsafe-fixes", "include the fixes that may change behaviour")
    switch(changes, "--add-noqa", "silence every finding with a comment")
    switch(changes, "--diff", "print the changes instead of making them")

    output = check.add_argument_group("output")
    output.add_argument(
        "--output-format",
        choices=("full", "concise", "json", "github", "gitlab", "sarif"),
        help="default: full on a terminal, concise in a pipe",
    )
    output.add_argument("--color", choices=("auto", "always", "never"), default="auto")
    switch(output, "--statistics", "count the findings of each rule instead of listing them")
    switch(output, "-q --quiet", "leave out the summary and the progress")
    switch(output, "--exit-zero", "exit with 0 even if there are findings")

    _add_flake8_options(check, _FLAKE8_OPTIONS)


def _add_explain_options(explain: argparse.ArgumentParser) -> None:
    explain.set_defaults(command="explain", flake8=[])
    explain.add_argument("paths", nargs="*", metavar="PATH", help="files or folders (default: .)")
    explain.add_argument("--output-format", choices=("text", "json"), default="text")
    explain.add_argument("--color", choices=("auto", "always", "never"), default="auto")
    explain.add_argument("-q", "--quiet", action="store_true", help="leave out the summary")
    _add_flake8_options(explain, [row for row in _FLAKE8_OPTIONS if row[0] in _BEAR_ON_SIGHT])


def _add_flake8_options(
    command: argparse.ArgumentParser, options: Iterable[tuple[str, str | None, str]]
) -> None:
    shared = command.add_argument_group("as in flake8")
    for flags, value, text in options:
        shared.add_argument(
            *flags.split(), action=_ForFlake8, nargs=None if value else 0, metavar=value, help=text
        )


def _add_profile_options(profile: argparse.ArgumentParser) -> None:
    profile.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="SCRIPT", help="and then its own arguments"
    )
    profile.add_argument("-m", dest="is_module", action="store_true", help="run a module instead")
    profile.add_argument("--seconds", type=float, metavar="N", help="stop it after this long")
    profile.add_argument("--output-format", choices=("text", "json"), default="text")
    profile.add_argument("--output", metavar="FILE", help="write the report here, not to stderr")


def _parse_profile(profile: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    args = profile.parse_args(argv)
    if args.program[:1] == ["--"]:
        del args.program[0]
    if not args.program:
        profile.error("name a script, or a module after -m")
    if args.seconds is not None and not 0 < args.seconds < 2**31:
        profile.error("--seconds needs a positive number")
    if args.seconds and sys.platform == "win32":
        profile.error("--seconds needs a Unix timer; stop the program with Ctrl-C instead")
    return args


def _conflict(args: argparse.Namespace) -> str | None:
    if args.add_noqa and (args.fix or args.unsafe_fixes):
        return "--add-noqa cannot be used with --fix or --unsafe-fixes: fix first, then silence"
    if args.add_noqa and "--disable-noqa" in args.flake8:
        return "--add-noqa cannot be used with --disable-noqa"
    if "--unused-noqa" in args.flake8 and "--disable-noqa" in args.flake8:
        return "--unused-noqa cannot be used with --disable-noqa"
    if args.diff and (args.statistics or args.output_format):
        return "--diff prints a diff, so it cannot be used with --statistics or --output-format"
    if args.statistics and args.output_format in ("github", "gitlab", "sarif"):
        return f"--statistics has no {args.output_format} format"
    if "-" in args.paths and len(args.paths) > 1:
        return "stdin (-) cannot be checked together with other paths"
    return None
