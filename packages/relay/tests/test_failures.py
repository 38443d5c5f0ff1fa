"""What each provider's error means."""

import json
import time
from contextlib import nullcontext
from email.utils import formatdate

import pytest
from relay_kit import Replay, ask, engine_for
from scripted_server import DIALECTS, Reply

from reflect_relay import (
    AuthError,
    ContextOverflowError,
    Engine,
    InvalidRequestError,
    ModelNotFoundError,
    QuotaError,
    RateLimitError,
    RelayError,
    ServerError,
)


async def failure(status, body, headers=None):
    text = body if isinstance(body, str) else json.dumps(body)
    with pytest.raises(RelayError) as caught:
        await Replay([text.encode()], status, headers).engine().generate(ask())
    return caught.value


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (529, "Overloaded", ServerError),
        (500, "oops", ServerError),
        (408, "timeout", ServerError),
        (429, "slow down", RateLimitError),
        (429, "Too many tokens, please wait before trying again.", RateLimitError),
        (400, "ThrottlingException: Too many tokens", RateLimitError),
        (
            429,
            "Over 30,000 input tokens per minute. Reduce the length of the prompt",
            RateLimitError,
        ),
        (429, "Rate limit reached. Add a payment method at /account/billing", RateLimitError),
        (429, "You exceeded your current quota, please check your plan", QuotaError),
        (400, "Your credit balance is too low to access the Anthropic API.", QuotaError),
        (400, "You have reached your specified API usage limits.", QuotaError),
        (402, "Insufficient Balance", QuotaError),
        (401, "who are you", AuthError),
        (400, "API key not valid. Please pass a valid API key.", AuthError),
        (404, "nope", ModelNotFoundError),
        (400, "Model Not Exist", ModelNotFoundError),
        (400, "messages: roles are odd", InvalidRequestError),
        (
            400,
            "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens",
            InvalidRequestError,
        ),
        (400, "Invalid 'tools[0].name': string too long.", InvalidRequestError),
        (400, "Invalid 'input[1].call_id': string too long.", InvalidRequestError),
        (400, "prompt is too long: 213462 tokens > 200000 maximum", ContextOverflowError),
        (
            400,
            "input length and `max_tokens` exceed context limit: 1 + 2 > 2",
            ContextOverflowError,
        ),
        (400, "Input is too long for requested model.", ContextOverflowError),
        (400, "Please reduce the length of the messages or completion.", ContextOverflowError),
        (
            400,
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
            ContextOverflowError,
        ),
        (
            400,
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
            ContextOverflowError,
        ),
        (
            400,
            "The number of tokens to keep is greater than the context length",
            ContextOverflowError,
        ),
        (400, "Your request exceeded model token limit: 262144", ContextOverflowError),
        (400, "invalid params, context window exceeds limit", ContextOverflowError),
        (400, "Range of input length should be [1, 30720]", ContextOverflowError),
        (
            400,
            "The decoder prompt (length 9000) is longer than the maximum model length of 8192",
            ContextOverflowError,
        ),
        (400, "The total length of all messages is too long.", ContextOverflowError),
        (500, "Context size has been exceeded.", ContextOverflowError),
        (413, "Request Entity Too Large", ContextOverflowError),
        (
            429,
            "Request too large for gpt-4o on tokens per min (TPM): Limit 30000",
            ContextOverflowError,
        ),
    ],
)
async def test_meaning_decides_and_not_status(status, message, kind):
    error = await failure(status, {"error": {"message": message}})
    assert type(error) is kind
    assert error.retryable == (kind in (ServerError, RateLimitError))
    assert (error.status, error.model, error.partial) == (status, "w/m", None)
    assert message.rstrip(".") in str(error)


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_overflow_is_one_error_everywhere_and_is_not_retried(serve, dialect):
    server = serve([], context_window=100)
    async with engine_for(server, dialect, max_retries=3) as engine:
        with pytest.raises(ContextOverflowError, match="Shorten") as caught:
            await engine.generate(ask(text="word " * 500))
    assert len(server.rejections) == 1
    assert caught.value.limit == (None if dialect in ("ollama", "openai-responses") else 100)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "-1"}, None),
    ],
)
async def test_retry_after_is_read_in_each_form(headers, seconds):
    assert (await failure(429, "", headers)).retry_after == seconds


async def test_retry_after_may_be_a_date():
    error = await failure(503, "", {"retry-after": formatdate(time.time() + 9000, usegmt=True)})
    assert 8000 < error.retry_after <= 9000


@pytest.mark.parametrize(("quota", "kind"), [("PerMinute", RateLimitError), ("PerDay", QuotaError)])
async def test_geminis_quota_is_passing_unless_it_is_the_days(quota, kind):
    details = [
        {"violations": [{"quotaId": f"GenerateRequests{quota}PerProject"}]},
        {"retryDelay": "31s"},
    ]
    body = [{"error": {"message": "You exceeded your current quota", "details": details}}]
    error = await failure(429, body)
    assert (type(error), error.retry_after) == (kind, 31)


async def test_the_server_may_say_whether_to_retry():
    assert not (await failure(500, "", {"x-should-retry": "false"})).retryable
    assert (await failure(400, "", {"x-should-retry": "true"})).retryable


async def test_an_error_page_becomes_one_short_safe_line():
    error = await failure(502, "<html><h1>Bad\x1b[2J\nGateway</h1>" + "x" * 10**6)
    assert "Bad [2J Gateway" in str(error)
    assert len(str(error)) < 1000


async def test_a_model_that_is_not_found_gets_a_suggestion():
    engine = Engine(client=Replay([b"{}"], 404).client, env={"ANTHROPIC_API_KEY": "test-key"})
    with pytest.raises(ModelNotFoundError, match="Did you mean anthropic/claude-sonnet-4-6"):
        await engine.generate(ask("anthropic/claude-sonet-4-6"))


@pytest.mark.parametrize(
    ("model", "words", "read", "cut"),
    [
        ("w/m", 9000, 4096, True),
        ("w/m", 3000, 4096, False),
        ("w/m", 9000, 4000, False),
        ("w/m", 300, 256, False),  # English of five characters to a token, and a round count
        ("w/gpt-6-luna", 9000, 4096, False),
    ],
)
async def test_a_prompt_that_was_cut_in_silence_is_an_overflow(serve, model, words, read, cut):
    async with engine_for(
        serve([Reply("An answer to half a question.", input_tokens=read)])
    ) as engine:
        with pytest.raises(ContextOverflowError, match="4096") if cut else nullcontext():
            assert (await engine.generate(ask(model, "word " * words))).usage.input_tokens == read


async def test_a_retry_after_in_no_calendar_is_ignored():
    replay = Replay([b"{}"], 429, {"retry-after": "Fri, 25 Dec 99999 10:00:00 GMT"})
    with pytest.raises(RateLimitError) as caught:
        await replay.engine().generate(ask())
    assert caught.value.retry_after is None


async def test_a_clouds_own_address_is_not_taken_for_a_server_of_the_users():
    env = {"AZURE_OPENAI_ENDPOINT": "https://r.example"}
    engine = Engine(client=Replay([b""]).client, env=env, max_retries=0)
    with pytest.raises(RelayError, match="Check your connection"):
        await engine.generate(ask("azure/m"), api_key="k")
