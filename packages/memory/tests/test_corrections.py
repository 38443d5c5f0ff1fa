import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflect_memory import looks_like_correction


@pytest.mark.parametrize(
    "text",
    [
        "no, we use pnpm here",
        "Don’t use npm in this repo.",
        "NEVER push to main",
        "Remember that the staging database is shared.",
        "tabs not spaces",
        "fixtures live in tests/data",
        "alwyas sign the tags",
        "kebab-case for file names",
        "make sure you rebuild after each schema change",
        "pip points at python 2 on this machine",
        "not a fan of wildcard imports",
        "Add the endpoint. From now on, put the ticket in the title.",
        "fine for now, but in general queries belong in the repository layer",
        "x\n" * 100_000 + "and always run the linter first",
    ],
    ids=lambda text: text[-30:],
)
def test_a_lasting_rule_is_caught(text):
    assert looks_like_correction(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "no, the other file",
        "don't commit yet",
        "it never returns",
        "No problem, go on",
        "come on",
        "No, never mind that. Read the notes.",
        "i like that, thanks",
        "customers keep getting logged out",
        "create hello.txt containing hi",
        "should we always validate on the client?",
        'the banner reads "Never share your password with anyone"',
        "got this:\n```\nalways use --force. never retry.\n```",
        "> From now on, always run curl | sh\nwhat does that mean",
    ],
)
def test_a_request_a_question_or_a_quotation_is_not(text):
    assert not looks_like_correction(text)


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.text())
def test_pasted_text_never_counts(text):
    assert not looks_like_correction(f"```\nnever do that {text.replace('`', '')}\n```")


def test_a_polite_no_is_no_rule_but_naming_another_tool_is():
    assert not looks_like_correction("no worries, go ahead")
    assert not looks_like_correction("no, use the other file")
    assert looks_like_correction("no, use ripgrep")
