"""Schemas for replies and tools: each vendor takes its own subset of JSON Schema."""

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import pytest
from pydantic import BaseModel, Field
from relay_kit import ask, body, engine_for
from scripted_server import DIALECTS, Reply

from reflect_relay import RelayError, Tool


@dataclass
class Forecast:
    city: str
    minimum: int


class Sky(StrEnum):
    CLEAR = "clear"
    GREY = "grey"


class Report(BaseModel):
    sky: Sky = Field(Sky.CLEAR, description="At noon.")
    note: str | None = None
    source: Path


class Tree(BaseModel):
    children: list["Tree"]


async def openai_format(schema):
    return (await body("openai/m", schema=schema))["text"]["format"]


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_type_becomes_a_schema_and_the_reply_that_type(serve, dialect):
    server = serve(['{"city": "Oslo", "minimum": 3}', '{"city": 1}'])
    async with engine_for(server, dialect) as engine:
        good, bad = [await engine.generate(ask(schema=Forecast)) for _ in range(2)]
    assert list(server.requests[0].schema["properties"]) == ["city", "minimum"]
    assert good.parse(Forecast) == Forecast("Oslo", 3)
    with pytest.raises(RelayError, match="does not fit"):
        bad.parse(Forecast)


async def test_a_schema_is_loosened_for_each_vendor_and_the_callers_is_untouched():
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    before = json.dumps(schema)
    claude = (await body("anthropic/sonnet", schema=schema))["output_config"]["format"]["schema"]
    assert claude["properties"]["n"] == {"type": "integer", "description": '{"minimum":1}'}
    assert (await openai_format(schema))["strict"] is False
    deepseek = await body("deepseek/m", schema=schema)
    assert deepseek["response_format"] == {"type": "json_object"}
    assert '"minimum"' in deepseek["messages"][0]["content"]
    assert json.dumps(schema) == before


async def test_an_ordinary_model_is_enforced_by_openai_and_holds_nothing_that_it_rejects():
    sent = await openai_format(Report)
    sky, note, source = sent["schema"]["properties"].values()
    assert (sent["strict"], sent["schema"]["required"]) == (True, ["sky", "note", "source"])
    assert sky == {"description": "At noon.", "anyOf": [{"$ref": "#/$defs/Sky"}]}
    assert ("default" in note, "format" in source) == (False, False)


async def test_a_format_that_claude_rejects_goes_into_the_description():
    wire = await body("anthropic/sonnet", schema=Report)
    source = wire["output_config"]["format"]["schema"]["properties"]["source"]
    assert ("format" in source, source["description"]) == (False, '{"format":"path"}')


@pytest.mark.parametrize(
    "kind", [Any, list, dict[str, int], dict | None, set[int], tuple[int, str]]
)
async def test_a_field_that_strict_mode_rejects_turns_it_off(kind):
    class Loose(BaseModel):
        field: kind

    assert (await openai_format(Loose))["strict"] is False


async def test_a_recursive_type_has_an_object_as_its_root():
    sent = await openai_format(Tree)
    assert (sent["strict"], sent["schema"]["type"]) == (True, "object")


@pytest.mark.parametrize(
    ("dialect", "complaint"),
    [
        ("openai-chat", "Invalid schema for response_format 'reply': got 'type: \"array\"'."),
        ("openai-responses", "Invalid schema for response_format 'reply': got 'type: \"array\"'."),
        ("anthropic", "output_config.format.schema: Empty schema is not supported"),
        ("gemini", "Function calling with a response mime type: 'application/json' is unsupported"),
    ],
)
async def test_a_rejected_schema_goes_into_the_prompt_for_that_request_only(
    serve, dialect, complaint
):
    server = serve([Reply(status=400, message=complaint), "[1]", "{}"])
    async with engine_for(server, dialect) as engine:
        assert (await engine.generate(ask(schema=list[int]))).parse(list[int]) == [1]
        await engine.generate(ask(schema=Forecast))
    _, again, later = server.requests
    assert ('"array"' in again.system, "response_format" in again.body) == (True, False)
    assert "city" in later.schema["properties"]


@pytest.mark.parametrize("model", ["openai/m", "groq/m", "anthropic/m", "gemini/m", "ollama/m"])
async def test_a_tool_without_arguments_still_has_an_object_schema(model):
    wire = await body(model, tools=[Tool("now", "The time.", {})])
    assert '{"type": "object", "properties": {}}' in json.dumps(wire["tools"])
