"""Commands, flags and their choices have been released, so scripts may rely on each for ever."""

import argparse
from pathlib import Path

from reflect_cli.frontends.commands.completion import whole_parser

RELEASED = Path(__file__).parent / "formats" / "command-line.txt"


def offered(parser, command="reflect"):
    """Each command with its words: `--flag`, `--flag=choice`, and `=choice` for a positional."""
    words = set()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from offered(inner, f"{command} {name}")
        else:
            words.update(action.option_strings)
            for flag in action.option_strings or [""]:
                words.update(f"{flag}={choice}" for choice in action.choices or ())
    yield command, words


def test_no_released_command_flag_or_choice_is_gone():
    today = dict(offered(whole_parser()))
    for line in RELEASED.read_text().splitlines():
        command, _, words = line.partition(":")
        assert set(words.split()) <= today[command], command


def test_a_mistyped_flag_gets_a_suggestion(reflect):
    done = reflect.run("exec", "hi", "--max-step=3")
    assert (done.returncode, "did you mean --max-steps?" in done.stderr) == (2, True)
