"""The package's promises: its names, its stored formats, its launch cost and its README."""

import ast
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from relay_kit import ask
from scripted_server import Call, Reply

import reflect_relay
from reflect_relay import (
    ConfigError,
    Engine,
    Message,
    Prices,
    Response,
    ScriptedEngine,
    StreamCutError,
)
from reflect_relay._quirks import QUIRKS

HERE = Path(__file__).parent
EXAMPLES = re.findall(r"```python\n(.*?)```", (HERE.parent / "README.md").read_text("utf-8"), re.S)


def test_the_public_names():
    names = """
        AuthError BlockingEngine Check ConfigError ContextOverflowError Done Engine Event Gateway
        Image InvalidRequestError Message ModelInfo ModelNotFoundError Part Prices ProviderInfo
        QuotaError RateLimitError Reasoning ReasoningDelta RelayError RelayTimeoutError Request
        Response Retry RouteChange ScriptedEngine SecretStore ServerError StreamCutError
        SystemSecrets Text TextDelta Tool ToolCall ToolCallDelta ToolCallStart ToolResult
        TransportError Usage
    """
    assert reflect_relay.__all__ == names.split()
    assert [name for name in dir(reflect_relay) if not name.startswith("_")] == names.split()


def test_stored_messages_of_version_1_still_open():
    for line in (HERE / "formats/messages.jsonl").read_text().splitlines():
        assert Message.from_dict(json.loads(line)).to_dict() == json.loads(line)
    with pytest.raises(ConfigError, match="newer"):
        Message.from_dict({"v": 2})


def test_state_of_version_1_still_opens():
    engine = Engine(state_dir=HERE / "formats/state")
    assert (engine.selected(), engine.selected("cheap")) == ("groq/saved", "groq/small")
    assert (engine.secret_values("groq/m"), engine.key_source("xai")) == (
        {"not-a-real-key"},
        "keychain",
    )
    assert (engine.info("groq/short").prices, engine.info("groq/found").tools) == (
        Prices(1, 2),
        "prompted",
    )


def test_a_first_reply_loads_only_what_it_needs_and_writes_nothing(serve, tmp_path):
    program = f"""
import asyncio, sys
from reflect_relay import Engine, Gateway, Message, Request
assert "httpx" not in sys.modules
engine = Engine(state_dir="state", gateways=[Gateway("w", {serve(["ok"]).url!r})])
asyncio.run(engine.generate(Request("w/m", [Message.user("hi")])))
print(*sys.modules)
"""
    loaded = subprocess.check_output(
        [sys.executable, "-c", program], text=True, cwd=tmp_path
    ).split()
    assert not {"pydantic", "keyring", "botocore", "difflib"} & set(loaded)
    assert [name for name in loaded if "._dialects." in name] == [
        "reflect_relay._dialects.openai_chat"
    ]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
async def test_the_readmes_examples_run(serve, monkeypatch, example):
    def answer(request):
        if request.tools and not request.results:
            return Reply(calls=[Call("weather", {"city": "Oslo"})])
        return '{"name": "Oslo"}' if request.schema else "Hello."

    server = serve(answer)
    for provider in ("ANTHROPIC", "OPENAI", "GEMINI"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "test-key")
    source = example.replace("http://127.0.0.1:8000/v1", server.url)
    result = eval(compile(source, "README", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})
    if inspect.isawaitable(result):
        await result
    assert server.rejections == []
    assert server.requests or "ScriptedEngine" in example


def test_the_manual_has_every_provider_and_quirk():
    manual = HERE.parents[2] / "docs/providers.md"
    if not manual.exists():
        pytest.skip("the package is outside its repository")
    providers = Engine().providers()
    names = [*QUIRKS, *(p.id for p in providers), *(v for p in providers for v in p.key_variables)]
    assert [name for name in names if f"`{name}`" not in manual.read_text("utf-8")] == []


def test_the_readme_has_every_public_name_method_and_option():
    words = set(re.findall(r"\w+", (HERE.parent / "README.md").read_text("utf-8")))
    public = set(reflect_relay.__all__)
    for kind in (getattr(reflect_relay, name) for name in reflect_relay.__all__):
        if isinstance(kind, type):
            public |= {*vars(kind), *getattr(kind, "__dataclass_fields__", ())}
    public |= inspect.signature(Engine).parameters.keys()
    assert {name for name in public if not name.startswith("_")} - words == set()


async def test_the_test_double_plays_failures_and_notices_its_end():
    cut = StreamCutError("cut")
    cut.partial = Response(Message.assistant("so far"))
    engine = ScriptedEngine([cut, lambda request: request.model])
    shown = []
    with pytest.raises(StreamCutError):
        async for event in engine.stream(ask()):
            shown.append(event.text)
    assert shown == ["so", " far"]
    assert (await engine.generate(ask("a/b"))).text == "a/b"
    with pytest.raises(AssertionError, match="no reply for request 3"):
        await engine.generate(ask())


def test_the_catalog_script_refuses_a_list_without_models_before_it_deletes_any(tmp_path):
    (tmp_path / "prices.json").write_text("{}")
    command = [sys.executable, HERE.parent / "scripts/build_catalog.py", tmp_path / "prices.json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "no chat models" in done.stderr) == (2, True)
    assert Engine().info("sonnet").known
