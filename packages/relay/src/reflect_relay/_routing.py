"""Decides which deployment a request tries first: routes, stickiness and circuit breakers."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import monotonic
from typing import Any

from ._errors import ConfigError
from ._request import Request

Tier = dict[str, float]  # deployments that share the load, by weight
_FAILURES_TO_OPEN = 5
_MAX_CONVERSATIONS = 50_000


def parse_routes(
    routes: Mapping[str, Any], canonical: Callable[[str], str]
) -> dict[str, list[Tier]]:
    """Check routes given as data: a list of fallbacks, each a model or a table of weights."""
    if not isinstance(routes, Mapping):
        raise ConfigError('Routes are a table, such as smart = ["a/model", "b/model"].')
    parsed = {}
    for name, given in routes.items():
        if "/" in name or not name.strip():
            raise ConfigError(f"Route {name!r}: a route's name is not empty and has no slash.")
        steps = given if isinstance(given, list | tuple) else [given]
        try:
            parsed[name] = [_tier(step, canonical) for step in steps or [None]]
        except ConfigError as error:
            raise ConfigError(f"Route {name!r}: {error}") from None
    return parsed


def _tier(step: object, canonical: Callable[[str], str]) -> Tier:
    weights = {step: 1} if isinstance(step, str) else step
    if not (
        isinstance(weights, Mapping)
        and weights
        and all(type(w) in (int, float) and 0 < w < math.inf for w in weights.values())
    ):
        raise ConfigError(
            'a step is a model, or models with weights above 0: [{"a/x" = 3, "b/x" = 1}, "c/y"].'
        )
    return {canonical(model): float(weight) for model, weight in weights.items()}


class Router:
    """A breaker opens after five failures in a row, or for as long as a server asks.

    An open deployment goes to the back of the queue. It is not refused outright, since a request
    with nowhere else to go loses nothing by trying.
    """

    def __init__(self, routes: Iterable[Sequence[Tier]], cooldown: float) -> None:
        # Only these have a breaker. Other names come from callers, and could be endless.
        self._routed = {model for tiers in routes for tier in tiers for model in tier}
        self._cooldown = cooldown
        self._failures: dict[str, int] = {}
        self._open_until: dict[str, float] = {}
        self._homes: dict[tuple[str, str], str] = {}

    def order(self, request: Request, tiers: Sequence[Tier]) -> tuple[str, list[str]]:
        """The deployment that the request belongs on, and all of them in the order to try."""
        queue = list(dict.fromkeys(model for tier in tiers for model in _shuffled(tier)))
        home = self._home(request, queue) or queue[0]
        return home, sorted(queue, key=lambda model: (self.is_open(model), model != home))

    def is_open(self, model: str) -> bool:
        return monotonic() < self._open_until.get(model, 0)

    def trying(self, model: str) -> None:
        """After the cooldown one request probes the deployment, while the rest stay away."""
        if self._failures.get(model, 0) >= _FAILURES_TO_OPEN and not self.is_open(model):
            self._open_until[model] = monotonic() + self._cooldown

    def failed(self, model: str, *, retry_after: float | None, lasting: bool) -> None:
        if model not in self._routed:
            return
        count = self._failures.get(model, 0) + (_FAILURES_TO_OPEN if lasting else 1)
        self._failures[model] = count
        pause = max(
            self._cooldown if count >= _FAILURES_TO_OPEN else 0, min(retry_after or 0, 3600)
        )
        self._open_until[model] = max(monotonic() + pause, self._open_until.get(model, 0))

    def succeeded(self, model: str, request: Request) -> None:
        self._failures.pop(model, None)
        self._open_until.pop(model, None)
        if request.conversation and model in self._routed and model != request.model:
            key = (request.model, request.conversation)
            self._homes.pop(key, None)
            self._homes[key] = model
            if len(self._homes) > _MAX_CONVERSATIONS:
                del self._homes[next(iter(self._homes))]

    def _home(self, request: Request, queue: list[str]) -> str | None:
        """The history names its last author, so a conversation stays put across restarts too."""
        remembered = self._homes.get((request.model, request.conversation or ""))
        authors = (f"{m.provider}/{m.model}" for m in reversed(request.messages) if m.provider)
        return next((home for home in (remembered, next(authors, None)) if home in queue), None)


def _shuffled(tier: Tier) -> list[str]:
    """A random order in which each deployment comes first in proportion to its weight."""
    return sorted(tier, key=lambda model: random.expovariate(tier[model]))
