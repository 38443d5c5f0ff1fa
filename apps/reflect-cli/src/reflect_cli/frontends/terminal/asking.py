"""Puts the session's approvals and questions to the user, and turns their picks into operations."""

from __future__ import annotations

from rich.text import Text

from ...core.events import ApprovalAsked, QuestionAsked
from ...core.messages import Mode
from ...core.operations import Answer, Interrupt, Operation, SetMode
from .draw import calls, diffs
from .draw.code import highlight
from .draw.rows import exact, hang, safe
from .page import Page
from .screen import Choice, Picked, Question

_INSTEAD = "What should reflect do instead? (leave it empty to stop)"
_CARRY_OUT: dict[Mode, Choice] = {
    "auto": Choice("Yes, in auto mode", "edits and sandboxed commands run unasked", "y"),
    "ask": Choice("Yes, in ask mode", "you approve each edit and command"),
}


async def approve(page: Page, event: ApprovalAsked) -> list[Operation]:
    """What is to be approved is printed whole, since the live rows could not hold a long diff."""
    approval, width = event.approval, page.width
    if approval.call.name == "ExitPlanMode":
        return await _accept_plan(page, event)
    name, preview = approval.call.name, approval.preview
    command = name == "Bash"
    subject = "" if command or preview == approval.subject else approval.subject
    rows = [calls.heading(name, exact(subject), width, Text("?", "bold magenta"))]
    if diffs.is_diff(preview) and not command:
        rows += diffs.render(preview, width)
    else:
        lines = highlight(exact(preview).rstrip("\n").split("\n"), "bash" if command else "")
        rows += [Text("  ") + line for line in lines]
    page.block(rows + hang(Text(safe(approval.reason), "dim"), width, "  "))
    choices = [Choice("Yes", key="y"), Choice("No, and say what to do instead", "", "n", _INSTEAD)]
    if approval.rule:
        # No one letter picks this, since it could be the first of a message.
        choices.insert(
            1, Choice(f"Yes, and always allow {exact(approval.rule)} here", key="always")
        )
    title = "Run this command?" if command else "Make this edit?" if diffs.is_diff(preview) else ""
    picked = await _ask(page, Question(title or f"Allow {name}?", choices, interrupts=True))
    if picked is None or choices[picked.number].key == "n":
        return [_declined(page, event.id, picked)]
    always = choices[picked.number].key == "always"
    if always:
        page.notice(f"{approval.rule} is now allowed in this project. /permissions changes that.")
    return [Answer(event.id, True, always)]


async def _accept_plan(page: Page, event: ApprovalAsked) -> list[Operation]:
    from .draw.markdown import render

    page.block([Text("Plan", "bold cyan"), Text(), *render(event.approval.preview, page.width)])
    more = Choice("No, keep planning", "", "n", "What should change? (leave it empty to stop)")
    choices = [*_CARRY_OUT.values(), more]
    picked = await _ask(page, Question("Carry out this plan?", choices, interrupts=True))
    if picked is None or choices[picked.number] is more:
        return [_declined(page, event.id, picked)]
    mode = list(_CARRY_OUT)[picked.number]
    page.notice(f"Plan accepted. The mode is now {mode}.")
    return [SetMode(mode), Answer(event.id, True)]


async def answer(page: Page, event: QuestionAsked) -> list[Operation]:
    page.block(hang(Text(safe(event.question), "bold"), page.width, Text("? ", "bold magenta")))
    choices = [*map(Choice, event.choices), Choice("Something else", asks="Your answer:")]
    question = Question("Your answer:", choices if event.choices else (), interrupts=True)
    if (picked := await _ask(page, question)) is None:
        return [Interrupt()]
    text = event.choices[picked.number] if picked.number < len(event.choices) else picked.text
    if text and page.screen.redraws:
        page.user(text)
    return [Answer(event.id, True, text=text)]


async def _ask(page: Page, question: Question) -> Picked | None:
    page.screen.signal("\a")
    return await page.screen.ask(question)


def _declined(page: Page, question: str, picked: Picked | None) -> Answer:
    if picked and picked.text and page.screen.redraws:
        page.user(picked.text)
    return Answer(question, text=picked.text if picked else "")
