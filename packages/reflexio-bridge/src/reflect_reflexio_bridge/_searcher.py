"""Searches that a turn never waits long for."""

import threading
import time
from collections import deque

from ._api import Api
from ._errors import ServerError
from ._http import in_background
from ._link import Link
from ._notices import Notices
from ._records import Learning
from ._sender import Sender

_HITS_OF_EACH_KIND = 3
_CACHE_SECONDS = 300
_CACHE_SIZE = 256
# The server allows an address 120 searches a minute. Optional ones leave most of that to prompts.
_OPTIONAL_PER_MINUTE = 40
_MAX_RUNNING = 4
_HEALTH_WAIT = 0.015


class Lookup:
    """One search. Its hits stay empty until it is done, and if it fails."""

    def __init__(self, hits: list[Learning] | None = None) -> None:
        self.hits = hits or []
        self.done = threading.Event()
        if hits is not None:
            self.done.set()


class Searcher:
    def __init__(
        self, api: Api, link: Link, notices: Notices, sender: Sender, timeout: float
    ) -> None:
        self._api = api
        self._link = link
        self._notices = notices
        self._sender = sender
        self._timeout = timeout
        self._lock = threading.Lock()
        self._running: dict[str, Lookup] = {}
        self._cache: dict[str, tuple[float, list[Learning]]] = {}
        self._recent: deque[float] = deque(maxlen=_OPTIONAL_PER_MINUTE)
        self._optional_after = 0.0

    def search(self, query: str, request_id: str, *, optional: bool) -> Lookup:
        """An `optional` search may come from the cache, and is dropped when the server is busy."""
        self._api.http.prepare()
        with self._lock:
            now = time.monotonic()
            expires, hits = self._cache.get(query, (0.0, []))
            if optional and now < expires:
                return Lookup(hits)
            if not query or (optional and self._busy(now)) or len(self._running) >= _MAX_RUNNING:
                return Lookup([])
            if (lookup := self._running.get(query)) is None:
                lookup = self._running[query] = Lookup()
                self._recent.append(now)
                in_background(lambda: self._run(lookup, query, request_id))
        if self._link.stall == "hung":  # in an earlier process; it may be back by now
            self._link.health_checked.wait(_HEALTH_WAIT)
        if not self._link.stall and not lookup.done.wait(self._timeout):
            self._link.stalled()
            self._notices.outage("search", f"Reflexio at {self._api.server.url} is slow.")
        return lookup

    def forget_cache(self) -> None:
        with self._lock:
            self._cache.clear()

    def _busy(self, now: float) -> bool:
        spent = len(self._recent) == _OPTIONAL_PER_MINUTE and now - self._recent[0] < 60
        return spent or now < self._optional_after or bool(self._link.stall)

    def _run(self, lookup: Lookup, query: str, request_id: str) -> None:
        started = time.monotonic()
        try:
            lookup.hits, degraded = self._api.search(query, _HITS_OF_EACH_KIND, request_id)
            with self._lock:
                self._cache[query] = (started + _CACHE_SECONDS, lookup.hits)
                if len(self._cache) > _CACHE_SIZE:
                    del self._cache[next(iter(self._cache))]
                self._optional_after = 0.0
            in_time = time.monotonic() - started < self._timeout
            self._link.searched(in_time=in_time, degraded=degraded)
            self._sender.retry_now()
        except Exception as error:  # a traceback from a thread would land in the host's terminal
            limited = isinstance(error, ServerError) and error.reason == "rate_limited"
            self._optional_after = time.monotonic() + (60 if limited else 10)
            self._notices.outage("search", error)
        finally:
            with self._lock:
                del self._running[query]
            lookup.done.set()
