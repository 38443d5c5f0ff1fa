"""Starts commands inside or outside the sandbox, and ends them all with the session."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import ToolError
from ...core.tool import Grant
from .variables import command_variables

if TYPE_CHECKING:
    from ..sandbox.sandbox import Sandbox
    from ..token import TokenKit
    from .launcher import Launcher
    from .process import Process


class Shell:
    def __init__(self, sandbox: Sandbox, tokens: TokenKit, outputs: Path) -> None:
        self.sandbox = sandbox
        self._tokens, self._outputs = tokens, outputs
        self._unconfined: Launcher | None = None

    def start(self, command: str, cwd: Path, grant: Grant) -> Process:
        """The caller releases the process when it has finished with it."""
        if sys.platform == "win32":
            raise ToolError("Commands cannot run on Windows itself. Start reflect inside WSL.")
        from .capture import Capture
        from .launcher import Launcher
        from .process import Process

        env, sentinel = command_variables(os.environ), None
        if grant.sandboxed:
            launcher, env, sentinel = self.sandbox.prepare(env, grant)
        elif self._unconfined and self._unconfined.alive:
            launcher = self._unconfined
        else:
            self._close_unconfined()
            launcher = self._unconfined = Launcher()
        return Process(launcher, command, cwd, env, Capture(self._tokens, self._outputs), sentinel)

    async def run(self, command: str, cwd: Path, grant: Grant, seconds: float) -> tuple[int, str]:
        """For a formatter or checker: its exit code (124 if time ran out) and redacted output."""
        process = self.start(command, cwd, grant)
        try:
            code = process.code if await process.wait(seconds) else None
        finally:
            if not process.over:
                await process.stop(0.03)
            process.release()
            alarms = process.alarms()
            output = process.output.take()
            output.discard()
        text = output.recent + "".join(f"[{alarm}]\n" for alarm in alarms)
        return 124 if code is None else code, text

    def close(self) -> None:
        self._close_unconfined()
        self.sandbox.close()

    def _close_unconfined(self) -> None:
        if self._unconfined:
            self._unconfined.close()
            self._unconfined = None
