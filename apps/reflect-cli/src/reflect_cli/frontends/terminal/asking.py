"""Puts the session's approvals and questions to the user, and submits their answers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from ...core.events import Approval, ApprovalAsked, QuestionAsked
from ...core.messages import Mode
from ...core.operations import Answer, Interrupt, Prompt, SetMode
from .draw import calls, diffs
from .draw.code import highlight
from .draw.rows import exact, hang, safe
from .screen import NO, YES, Choice, Draft, Picked, Question

if TYPE_CHECKING:
    from .repl import Repl

_INSTEAD = Choice(
    "No, and say what to do instead",
    keys=NO.keys,
    asks="What should reflect do instead? (leave it empty to stop)",
)
_KEEP_PLANNING = Choice(
    "No, keep planning", keys=NO.keys, asks="What should change? (leave it empty to stop)"
)
_CARRY_OUT: dict[Mode, Choice] = {
    "auto": Choice("Yes, in auto mode", "edits and sandboxed commands run unasked", YES.keys),
    "ask": Choice("Yes, in ask mode", "you approve each edit and command"),
}


async def approve(repl: Repl, event: ApprovalAsked) -> None:
    approval = event.approval
    if approval.call.name == "ExitPlanMode":
        await _accept_plan(repl, event)
        return
    repl.page.block(_preview(approval, repl.page.width))
    always = Choice(
        f"Yes, and always allow {exact(approval.rule or '')} here", keys=("a", "always")
    )
    choices = [YES, always, _INSTEAD] if approval.rule else [YES, _INSTEAD]
    picked = await _ask(repl, _title(approval), choices)
    if picked is None or choices[picked.number] is _INSTEAD:
        _decline(repl, event, picked)
        return
    if saved := choices[picked.number] is always:
        repl.page.notice(
            f"{approval.rule} is now allowed in this project. /permissions changes that."
        )
    repl.submit(Answer(event.id, approved=True, always=saved))


async def answer(repl: Repl, event: QuestionAsked) -> None:
    page = repl.page
    page.block(hang(Text(safe(event.question), "bold"), page.width, Text("? ", "bold magenta")))
    choices = [*map(Choice, event.choices), Choice("Something else", asks="Your answer:")]
    if (picked := await _ask(repl, "Your answer:", choices if event.choices else [])) is None:
        repl.submit(Interrupt())
        return
    text = event.choices[picked.number] if picked.number < len(event.choices) else picked.text
    if text and repl.screen.redraws:
        page.user(text)
    repl.submit(Answer(event.id, approved=True, text=Draft(text, picked.pastes).expand(text)))


def _title(approval: Approval) -> str:
    if approval.call.name == "Bash":
        return "Run this command?"
    return "Make this edit?" if diffs.is_diff(approval.preview) else f"Allow {approval.call.name}?"


def _preview(approval: Approval, width: int) -> list[Text]:
    """For the scrollback, since the live area could not hold a long diff."""
    name, preview = approval.call.name, approval.preview
    command = name == "Bash"
    subject = "" if command or preview == approval.subject else approval.subject
    rows = [calls.heading(name, exact(subject), width, Text("?", "bold magenta"))]
    if diffs.is_diff(preview) and not command:
        rows += diffs.render(preview, width)
    else:
        lines = highlight(exact(preview).rstrip("\n").split("\n"), "bash" if command else "")
        rows += [Text("  ") + line for line in lines]
    return rows + hang(Text(safe(approval.reason), "dim"), width, "  ")


async def _accept_plan(repl: Repl, event: ApprovalAsked) -> None:
    from .draw.markdown import render

    page = repl.page
    page.block([Text("Plan", "bold cyan"), Text(), *render(event.approval.preview, page.width)])
    choices = [*_CARRY_OUT.values(), _KEEP_PLANNING]
    picked = await _ask(repl, "Carry out this plan?", choices)
    if picked is None or choices[picked.number] is _KEEP_PLANNING:
        _decline(repl, event, picked)
        return
    mode = list(_CARRY_OUT)[picked.number]
    page.notice(f"Plan accepted. The mode is now {mode}.")
    repl.submit(SetMode(mode))
    repl.submit(Answer(event.id, approved=True))


async def _ask(repl: Repl, title: str, choices: list[Choice]) -> Picked | None:
    repl.screen.signal("\a")
    return await repl.screen.ask(Question(title, choices, interrupts=True))


def _decline(repl: Repl, event: ApprovalAsked, picked: Picked | None) -> None:
    comment = picked.text if picked else ""
    if comment and repl.screen.redraws:
        repl.page.user(comment)
    # A comment counts as the user's own words and a large paste does not, so they go separately.
    for label, body in picked.pastes.items() if picked else ():
        repl.send(Prompt(f"{label}\n{body}", origin="attached"), Draft(label, {label: body}))
    repl.submit(Answer(event.id, text=comment))
