"""/init and /review: prompts that reflect brings along."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .... import prompts
from ....core.operations import Prompt

if TYPE_CHECKING:
    from ..repl import Repl


async def init(repl: Repl, text: str) -> None:
    _send(repl, "init", text and f"The user adds: {text}")


async def review(repl: Repl, text: str) -> None:
    usual = "the uncommitted changes, new files included; if there are none, this branch's commits"
    _send(repl, "review", f"What to review: {text or usual}.")


def _send(repl: Repl, name: str, more: str) -> None:
    # Not the user's words, so its "do not" sentences are never learned as their rules.
    text = f"/{name}\n\n{prompts.load(name)}\n\n{more}".rstrip()
    repl.send(Prompt(text, origin="harness"), repl.draft)
