"""What the terminal needs from a screen and a keyboard. `inline` and `plain` each provide it."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import field
from typing import TYPE_CHECKING, Literal, Protocol

from ...core.frozen import frozen

if TYPE_CHECKING:
    from rich.text import Text

Shortcut = Literal["interrupt", "mode", "expand"]
QUITTING = ("/quit", "/exit")  # these leave from a question too, and are never its answer


def writes_unicode() -> bool:
    return "utf" in (getattr(sys.stdout, "encoding", None) or "").lower()


@frozen
class Draft:
    """What the user sent."""

    text: str
    pastes: Mapping[str, str] = field(default_factory=dict)  # large ones, by their label in `text`
    typed: bool = True  # False for a line from a pipe


@frozen
class Choice:
    label: str
    note: str = ""
    key: str = ""  # a letter that picks it, or a word that does on the plain screen
    asks: str = ""  # picking it, other than by its key, asks for a line of text under this title


@frozen
class Question:
    """With no choices, it asks for a line of text."""

    title: str
    choices: Sequence[Choice] = ()
    searchable: bool = False  # typing narrows the choices
    secret: bool = False
    default: int = 0
    interrupts: bool = False  # it comes from the agent, while the user may be typing

    @property
    def open_choice(self) -> int | None:
        """The choice that takes the user's words, if they write where they could pick."""
        asking = (number for number, choice in enumerate(self.choices) if choice.asks)
        return None if self.searchable else next(asking, None)


@frozen
class Picked:
    number: int  # of the choice, from 0
    text: str = ""


@frozen
class Suggestion:
    """`text` would replace the last `replaces` characters before the cursor."""

    text: str
    replaces: int
    note: str = ""
    runs: bool = False  # Enter also sends it


class LiveArea(Protocol):
    """What is still changing, and so is redrawn instead of printed."""

    @property
    def busy(self) -> bool: ...

    def rows(self, asking: bool) -> list[Text]: ...

    def status(self) -> Text: ...


class Screen(ABC):
    redraws: bool  # False: the live area is not shown, so all that matters must be printed
    present = True  # a person is at the keyboard

    def __init__(self) -> None:
        self.live: LiveArea | None = None
        self.on_quit: Callable[[], object] = lambda: None
        self.on_shortcut: Callable[[Shortcut], object] = lambda _: None
        self.suggest: Callable[[str], Awaitable[list[Suggestion]]] | None = None

    @abstractmethod
    def running(self) -> AbstractAsyncContextManager[None]:
        """Takes the terminal, and gives it back as it was whatever happens."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def show(self, rows: Sequence[Text]) -> None:
        """Adds rows to the scrollback, for good."""

    @abstractmethod
    async def listen(self) -> Draft | None:
        """The next thing that the user sends; None when their input has ended."""

    @abstractmethod
    async def ask(self, question: Question) -> Picked | None:
        """None when the user backs out."""

    @abstractmethod
    def interrupted(self) -> None:
        """Acts on Ctrl+C."""

    @abstractmethod
    def signal(self, code: str) -> None:
        """Sends the terminal a control code of our own: the bell, or a clipboard request."""

    @abstractmethod
    def refresh(self) -> None:
        """The live area has changed."""

    @abstractmethod
    def offer(self, draft: Draft) -> None:
        """Gives text back to the user, to edit and send again."""

    @abstractmethod
    def set_history(self, earlier: Sequence[str]) -> None:
        """Sets the input history, oldest first."""
