"""What each key does. Those that are not here are prompt_toolkit's Emacs keys."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from prompt_toolkit.filters import Condition, has_focus, has_selection
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from ...console import one_line
from ..screen import QUITTING, Draft

if TYPE_CHECKING:
    from .screen import InlineScreen

_TWICE_WITHIN = 0.6  # seconds
_HABIT = 0.4  # seconds in which an Enter belongs to the key that has just answered


def bindings(screen: InlineScreen) -> KeyBindings:
    keys = KeyBindings()
    for add in (_anywhere, _editing, _sending, _in_menu, _in_panel, _pasting_in_panel):
        add(keys, screen)
    return keys


def _anywhere(keys: KeyBindings, screen: InlineScreen) -> None:
    searching = has_focus(screen.search.search_buffer)
    keys.add("c-c", filter=~searching)(lambda _: screen.interrupted())
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    keys.add("c-o")(lambda _: screen.on_shortcut("expand"))


def _editing(keys: KeyBindings, screen: InlineScreen) -> None:
    composer, buffer = screen.composer, screen.composer.buffer
    here = has_focus(buffer)
    keys.add(Keys.BracketedPaste, filter=here)(lambda event: composer.paste(event.data))
    keys.add("backspace", filter=here & ~has_selection)(lambda _: composer.backspace())
    keys.add("c-j", filter=here)(lambda _: buffer.insert_text("\n"))
    keys.add("escape", "enter", filter=here)(lambda _: buffer.insert_text("\n"))
    keys.add("up", filter=here)(lambda _: composer.quietly(buffer.auto_up))
    keys.add("down", filter=here)(lambda _: composer.quietly(buffer.auto_down))
    keys.add("s-tab", filter=here)(lambda _: screen.on_shortcut("mode"))
    keys.add("c-g", filter=here)(lambda _: screen.edit_outside())
    keys.add("c-x", filter=here, eager=True)(lambda _: None)

    @keys.add("c-e", filter=here)
    def _(event: KeyPressEvent) -> None:
        # Not bound as a pair, since the short wait that makes Esc quick would cut it in two.
        if [press.key for press in event.previous_key_sequence] == [Keys.ControlX]:
            screen.edit_outside()
        else:
            buffer.cursor_position += buffer.document.get_end_of_line_position()


def _sending(keys: KeyBindings, screen: InlineScreen) -> None:
    composer, buffer = screen.composer, screen.composer.buffer
    here, escaped_at = has_focus(buffer), 0.0

    @keys.add("enter", filter=here)
    def _(event: KeyPressEvent) -> None:
        if buffer.document.char_before_cursor == "\\":
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif ((chosen := composer.complete()) is None or chosen.runs) and buffer.text.strip():
            screen.send(composer.take())

    @keys.add("c-d", filter=here & Condition(lambda: not buffer.text))
    def _(event: KeyPressEvent) -> None:
        screen.on_quit()

    @keys.add("escape", "escape", filter=here)
    @keys.add("escape", filter=here)
    def _(event: KeyPressEvent) -> None:
        nonlocal escaped_at
        twice = len(event.key_sequence) > 1 or time.monotonic() - escaped_at < _TWICE_WITHIN
        escaped_at = 0.0
        if composer.menu:
            composer.close_menu()
        elif screen.live and screen.live.busy:
            screen.on_shortcut("interrupt")
        elif not twice:
            escaped_at = time.monotonic()
        elif buffer.text:
            composer.take()
        else:
            screen.send(Draft("/rewind"))


def _in_menu(keys: KeyBindings, screen: InlineScreen) -> None:
    composer = screen.composer
    here = has_focus(composer.buffer) & Condition(lambda: bool(composer.menu))
    for key in ("up", "c-p"):
        keys.add(key, filter=here)(lambda _: composer.move(-1))
    for key in ("down", "c-n"):
        keys.add(key, filter=here)(lambda _: composer.move(1))

    @keys.add("tab", filter=here)
    def _(event: KeyPressEvent) -> None:
        composer.complete()


def _in_panel(keys: KeyBindings, screen: InlineScreen) -> None:
    here = Condition(lambda: screen.panel is not None)
    choosing = Condition(lambda: screen.panel is not None and not screen.panel.typing)
    answered_at = 0.0
    for key in ("up", "c-p", "s-tab"):
        keys.add(key, filter=here)(lambda _: screen.panel.move(-1) if screen.panel else None)
    for key in ("down", "c-n", "tab"):
        keys.add(key, filter=here)(lambda _: screen.panel.move(1) if screen.panel else None)

    @keys.add(Keys.Any, filter=choosing)
    def _(event: KeyPressEvent) -> None:
        nonlocal answered_at
        if screen.panel and screen.panel.deaf:
            screen.composer.buffer.insert_text(event.data if event.data.isprintable() else "")
        elif screen.panel:
            screen.panel.press(event.data)
            screen.refocus()
            answered_at = time.monotonic() if screen.panel.answer.done() else 0.0

    @keys.add("enter", filter=here)
    @keys.add("c-j", filter=here)
    def _(event: KeyPressEvent) -> None:
        if screen.line.text.strip().lower() in QUITTING:
            screen.on_quit()
        elif choosing() and time.monotonic() - answered_at < _HABIT:
            return  # "y" and Enter are one answer, and must not approve the next call too
        elif screen.panel and not screen.panel.deaf:
            screen.panel.enter()

    keys.add("c-d", filter=here & Condition(lambda: not screen.line.text))(
        lambda _: screen.on_quit()
    )
    keys.add("escape", filter=here)(lambda _: screen.interrupted())


def _pasting_in_panel(keys: KeyBindings, screen: InlineScreen) -> None:
    @keys.add(Keys.BracketedPaste, filter=Condition(lambda: screen.panel is not None))
    def _(event: KeyPressEvent) -> None:
        panel, text = screen.panel, one_line(event.data, 100_000)
        if panel is None or panel.typing:
            screen.line.insert_text(text)
        elif not (panel.deaf or screen.composer.buffer.text) and panel.write(text):
            screen.refocus()
        else:
            screen.composer.paste(event.data)
