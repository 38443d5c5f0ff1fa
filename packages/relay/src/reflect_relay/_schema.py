"""Fits a JSON Schema to what constrained decoding accepts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from ._errors import ConfigError
from ._messages import Json, compact

_NAMED = ("properties", "$defs", "definitions", "patternProperties")
_NESTED = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties", "not")
_LIMITS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    *("minProperties", "maxProperties"),
)
_NOT_STRICT = {
    *("oneOf", "allOf", "not", "if", "uniqueItems", "prefixItems", "contains"),
    *("patternProperties", "propertyNames", "minProperties", "maxProperties"),
}
# The string formats that both OpenAI and Anthropic enforce. They reject most others.
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def as_json_schema(schema: Mapping[str, Any] | type) -> Json:
    if isinstance(schema, Mapping):
        return dict(schema)
    from pydantic import PydanticUserError, TypeAdapter

    try:
        made = TypeAdapter(schema).json_schema()
    except (PydanticUserError, NameError, SyntaxError) as error:
        raise ConfigError(f"schema must be a JSON Schema or a pydantic type: {error}") from error
    if reference := made.pop("$ref", None):  # a recursive type; providers need an object as root
        made |= deepcopy(made["$defs"][reference.rpartition("/")[2]])
    return made


def nodes(schema: Any) -> Iterator[Json]:
    """Every schema inside this one. A property that is named like a keyword is not mistaken."""
    if isinstance(schema, list):
        for item in schema:
            yield from nodes(item)
    elif isinstance(schema, dict):
        yield schema
        for key in _NAMED:
            yield from nodes(list(schema.get(key, {}).values()))
        for key in _NESTED:
            yield from nodes(schema.get(key))


def for_openai(schema: Json, *, require_all: bool) -> Json:
    """The named schema of both OpenAI dialects: strict, and so enforced, if it can be.

    Strict mode has no optional properties. `require_all` allows making them required.
    """
    strict = _closed(schema)
    for node in nodes(strict):
        if require_all and "properties" in node:
            node["required"] = list(node["properties"])
        if node.get("default") is None:
            node.pop("default", None)
        if "$ref" in node and len(node) > 1:  # A reference must stand alone.
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
            node.pop("default", None)
        _describe_instead(node, ())
    if strict.get("type") == "object" and all(map(_is_strict, nodes(strict))):
        return {"name": "reply", "schema": strict, "strict": True}
    return {"name": "reply", "schema": _closed(schema), "strict": False}


def for_anthropic(schema: Json) -> Json:
    """A copy whose bounds, which Anthropic rejects, are stated in the descriptions."""
    schema = _closed(schema)
    for node in nodes(schema):
        _describe_instead(node, _LIMITS)
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
            node.pop("discriminator", None)
    return schema


def _closed(schema: Json) -> Json:
    """A copy whose objects allow no unlisted property, as OpenAI and Anthropic demand."""
    schema = deepcopy(schema)
    for node in nodes(schema):
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    return schema


def _describe_instead(node: Json, keywords: tuple[str, ...]) -> None:
    """Move these keywords, and a format that would be rejected, into the description."""
    if node.get("format") not in _FORMATS:
        keywords = (*keywords, "format")
    if moved := {key: node.pop(key) for key in keywords if key in node}:
        node["description"] = f"{node.get('description', '')} {compact(moved)}".strip()


def _is_strict(node: Json) -> bool:
    if node.keys() & _NOT_STRICT or not node.keys() & {"type", "anyOf", "$ref"}:
        return False
    kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    if "object" in kinds:
        all_required = set(node.get("required", ())) == set(node.get("properties", ()))
        return all_required and node.get("additionalProperties") is False
    return "array" not in kinds or "items" in node
