"""An engine for scripts that have no event loop of their own."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Awaitable, Generator
from typing import Self, TypeVar

from ._engine import Engine
from ._errors import ConfigError
from ._events import Event
from ._request import Request
from ._response import Response

T = TypeVar("T")


class _Worker:
    """An event loop on a thread of its own. The engine is closed when it stops."""

    def __init__(self, engine: Engine) -> None:
        started = threading.Event()

        async def serve() -> None:
            self.loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
            started.set()
            async with engine:
                await self._stopping.wait()

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        started.wait()

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()


class BlockingEngine:
    """Runs an `Engine` on a thread of its own, so it works in notebooks, threads and forks.

    For the engine's other coroutines use `run`, as in `blocking.run(blocking.engine.preflight())`.
    """

    def __init__(self, engine: Engine | None = None) -> None:
        self.engine = engine or Engine()
        self._closed = False
        self._lock = threading.Lock()
        # By process id: a fork, such as a gunicorn or Celery worker, inherits no thread.
        self._workers: dict[int, _Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        with self._lock:
            worker = self._workers.pop(os.getpid(), None)
        if worker:
            worker.stop()

    def run(self, awaitable: Awaitable[T]) -> T:
        """Wait for a coroutine on the engine's event loop."""
        with self._lock:
            if self._closed:
                if asyncio.iscoroutine(awaitable):
                    awaitable.close()
                raise ConfigError("This BlockingEngine is closed. Make a new one.")
            if os.getpid() not in self._workers:
                self._workers[os.getpid()] = _Worker(self.engine)
            loop = self._workers[os.getpid()].loop
        ended = threading.Event()

        async def wait() -> T:
            try:
                return await awaitable
            finally:
                ended.set()

        future = asyncio.run_coroutine_threadsafe(wait(), loop)
        try:
            return future.result()
        finally:
            if future.cancel():  # Ctrl-C must close the socket, not only stop waiting for it.
                ended.wait(5)

    def generate(
        self, request: Request, *, api_key: str | None = None, deadline: float | None = None
    ) -> Response:
        return self.run(self.engine.generate(request, api_key=api_key, deadline=deadline))

    def stream(
        self, request: Request, *, api_key: str | None = None, deadline: float | None = None
    ) -> Generator[Event, None, None]:
        events = self.engine.stream(request, api_key=api_key, deadline=deadline)
        try:
            while (event := self.run(anext(events, None))) is not None:
                yield event
        finally:
            if not self._closed:
                self.run(events.aclose())
