"""What a model answered, and what that cost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, field
from typing import Any, TypeVar

from ._errors import ConfigError, RelayError
from ._messages import Json, Message, ToolCall
from ._record import record

T = TypeVar("T")


@record
class Usage:
    """Token counts. The two totals include the cached and the reasoning tokens.

    `cost_usd` is None when the price or the counts are unknown.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    _: KW_ONLY
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None


@record
class Response:
    """A whole reply. Append `message` to the history to go on.

    `stop_reason` is an open set: "stop", "tool_calls", "length", "refusal", "error" on a partial
    reply, or the provider's own word. `raw_stop_reason` is always the provider's.
    """

    message: Message
    _: KW_ONLY
    stop_reason: str = "stop"
    usage: Usage = field(default_factory=Usage)
    raw_stop_reason: str | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def reasoning(self) -> str:
        return self.message.reasoning

    @property
    def tool_calls(self) -> list[ToolCall]:
        return self.message.tool_calls

    @property
    def model(self) -> str:
        """The deployment that answered, as "provider/model"."""
        return f"{self.message.provider}/{self.message.model}"

    def parse(self, kind: type[T]) -> T:
        """Validate the text as JSON of this type: a pydantic model, a dataclass, `dict`, ..."""
        from pydantic import TypeAdapter, ValidationError

        text = self.text.strip()
        if text.startswith("```"):  # A model that was only asked for JSON often fences it.
            text = text.partition("\n")[2].removesuffix("```")
        try:
            return TypeAdapter(kind).validate_json(text)
        except ValidationError as cause:
            error = RelayError(
                f"The reply (stop reason: {self.stop_reason}) does not fit the schema: {cause}",
                retryable=True,
            )
            error.partial = self
            raise error from cause

    def to_dict(self) -> Json:
        return {**vars(self), "message": self.message.to_dict(), "usage": dict(vars(self.usage))}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Response:
        try:
            return cls(
                Message.from_dict(data["message"]),
                stop_reason=data["stop_reason"],
                usage=Usage(**data["usage"]),
                raw_stop_reason=data.get("raw_stop_reason"),
                refusal=data.get("refusal"),
            )
        except (KeyError, TypeError) as error:
            raise ConfigError(f"This is not the output of Response.to_dict(): {error!r}") from error
