"""Libraries that read a program's settings from its command line."""

from flake8_jax.library.names import words

PARSER = "argparse.ArgumentParser()"
PARSED = f"{PARSER}.parse_args()"
ARGUMENT_ADDERS = words("add_argument add_argument_group().add_argument", f"{PARSER}.")
FLAG_DEFINER = "absl.flags.DEFINE_integer"
FLAGS = "absl.flags.FLAGS"
# Given a dataclass, they return an instance of it.
DATACLASS_PARSERS = words("tyro.cli simple_parsing.parse draccus.parse pyrallis.parse")
