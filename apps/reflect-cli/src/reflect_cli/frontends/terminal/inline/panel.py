"""A question in the live rows: a list to pick from, or a line to type."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from prompt_toolkit.buffer import Buffer
from rich.text import Text

from ...console import one_line
from ..draw.rows import clip, hang
from ..screen import Picked, Question

_MOST_SHOWN = 9


class Panel:
    def __init__(self, question: Question, line: Buffer, deaf_for: float) -> None:
        self.question, self._line = question, line
        self.answer: asyncio.Future[Picked | None] = asyncio.get_running_loop().create_future()
        self._selected = question.default
        self._commenting: int | None = None  # the choice that the line of text belongs to
        self._hears_from = time.monotonic() + deaf_for
        line.reset()

    @property
    def deaf(self) -> bool:
        """A key this soon after the question came was meant for the message being typed."""
        return time.monotonic() < self._hears_from

    @property
    def typing(self) -> bool:
        return self.question.searchable or self._wants_text

    @property
    def _wants_text(self) -> bool:
        return not self.question.choices or self._commenting is not None

    def _matching(self) -> Sequence[int]:
        words = self._line.text.lower().split() if self.question.searchable else ()
        return [
            number
            for number, choice in enumerate(self.question.choices)
            if choice.asks or all(word in f"{choice.label} {choice.note}".lower() for word in words)
        ]

    def _place(self, matching: Sequence[int]) -> int:
        return matching.index(self._selected) if self._selected in matching else 0

    def move(self, step: int) -> None:
        if not self._wants_text and (matching := self._matching()):
            self._selected = matching[(self._place(matching) + step) % len(matching)]

    def press(self, key: str) -> None:
        for number, choice in enumerate(self.question.choices):
            if key.lower() == choice.key:
                return self._settle(Picked(number))
            if key == str(number + 1):
                return self._pick(number)
        if key.isprintable() and key.strip():
            self.write(key)
        return None

    def write(self, text: str) -> bool:
        """Starts the comment, if one is taken. Were words dropped, their Enter would say yes."""
        if self.answer.done() or self.question.open_choice is None:
            return False
        self._commenting = self.question.open_choice
        self._line.insert_text(text)
        return True

    def enter(self) -> None:
        if self._wants_text:
            self._settle(Picked(self._commenting or 0, self._line.text.strip()))
        elif matching := self._matching():
            self._pick(matching[self._place(matching)])

    def escape(self) -> None:
        if self._commenting is None:
            self._settle(None)
        self._commenting = None
        self._line.reset()

    def _pick(self, number: int) -> None:
        self._selected = number
        if self.question.choices[number].asks:
            self._commenting = number  # what was typed to search is the start of the text
        else:
            self._settle(Picked(number))

    def _settle(self, picked: Picked | None) -> None:
        if not self.answer.done():
            self.answer.set_result(picked)

    def title(self, width: int) -> list[Text]:
        question, commenting = self.question, self._commenting
        text = question.title if commenting is None else question.choices[commenting].asks
        return hang(Text(one_line(text, 600), "bold"), width)

    def rows(self, width: int, height: int) -> list[Text]:
        if self._wants_text:
            back = "cancel" if self._commenting is None else "go back"
            return [Text(f"  enter to send · esc to {back}", "dim")]
        matching, searchable = self._matching(), self.question.searchable
        place, room = self._place(matching), max(1, min(_MOST_SHOWN, height - 1))
        first = max(0, min(place - room // 2, len(matching) - room))
        shown = [(n, self.question.choices[n]) for n in matching[first : first + room]]
        labels = [Text(one_line(choice.label, 300)) for _, choice in shown]
        column = min(max((label.cell_len for label in labels), default=0), width * 2 // 3)
        rows: list[Text] = []
        for (number, choice), label in zip(shown, labels, strict=True):
            chosen = number == matching[place]
            mark = ("❯ " if chosen else "  ") + ("" if searchable else f"{number + 1}. ")
            if choice.note:
                if searchable:
                    label = clip(label, column)
                label.pad_right(max(0, column - label.cell_len))
            label.stylize("bold cyan" if chosen else "")
            label.append(f"  {one_line(choice.note)}".rstrip(), "dim")
            lead = Text.assemble((mark, "bold cyan" if chosen else ""))
            rows += [clip(lead + label, width)] if searchable else hang(label, width, lead)
        count = f"{place + 1} of {len(matching)} · " if len(matching) > room else ""
        hint = "type to search" if searchable else "enter to choose"
        hint = f"{count}{hint}" if matching else "nothing matches"
        return [*rows, clip(Text(f"  {hint} · esc to cancel", "dim"), width)]
