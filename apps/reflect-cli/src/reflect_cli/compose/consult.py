"""The tools that turn to the user."""

from __future__ import annotations

from ..tools.consult import AskUser, ExitPlanMode
from .app import App


async def wire(app: App) -> None:
    mode = app.conversation.mode
    plans = ExitPlanMode(app.site.workspace.default_mode if mode == "plan" else mode)
    app.tools += [AskUser(), plans]
    app.participants.append(plans)
