"""Outcomes, tiers, citations, core blocks, hand-offs and metrics."""

import pytest
from memory_doubles import Clock, ids

from reflect_memory import InvalidInputError, Memory


def test_a_lessons_confidence_and_tier_follow_its_outcomes(memory):
    lesson = memory.remember("Clear the cache first.", kind="lesson", source="model")
    for _ in range(3):
        memory.record("helped", [lesson.id])
    proven = memory.get(lesson.id)
    assert (proven.tier, proven.confidence > lesson.confidence) == ("long", True)
    for _ in range(4):
        memory.record("harmed", [lesson.id])
    assert memory.get(lesson.id).tier == "archive"
    assert memory.recall("clear the cache") == []


@pytest.mark.parametrize("every", [1, 40, 200])
def test_decay_does_not_depend_on_how_often_upkeep_runs(every):
    clock = Clock()
    with Memory.open(":memory:", clock=clock) as memory:
        memory.remember("unused", source="model")
        memory.remember("the user's")
        memory.pin(memory.remember("pinned", source="model").id)
        proven = memory.remember("proven", source="model")
        for _ in range(3):
            memory.record("cited", [proven.id])
        for _ in range(200 // every):
            clock.wait(every)
            memory.upkeep()
        tiers = {note.text: note.tier for note in memory.list()}
    assert tiers == {
        "unused": "archive",
        "the user's": "short",
        "pinned": "short",
        "proven": "long",
    }


def test_an_archived_memory_can_be_searched_for_and_returns_when_used(memory, clock):
    note = memory.remember("Kafka is slow to start.", source="model")
    clock.wait(400)
    assert memory.upkeep().archived == (note.id,)
    assert (memory.recall("kafka"), ids(memory.search("kafka"))) == ([], [note.id])
    memory.record("cited", [note.id])
    assert ids(memory.recall("kafka")) == [note.id]


def test_upkeep_points_at_near_duplicates_and_leaves_them(memory):
    first = memory.remember("Install packages with pnpm.")
    memory.remember("Tests live beside the code.")
    second = memory.remember("Packages are always installed with pnpm.")
    assert memory.upkeep().similar == ((first.id, second.id),)
    assert len(memory.list()) == 3


@pytest.mark.parametrize(
    ("content", "stale"),
    [
        (b"new\nlines\n    b\n    c\n", False),
        (b"\xef\xbb\xbfb\r\nc\r\n", False),
        ("a\nb\nc".encode("utf-16"), False),
        (b"a\nb\nchanged\n", True),
        (b"", True),
        (None, True),
    ],
)
def test_a_citation_is_stale_only_when_its_lines_are_gone(memory, root, content, stale):
    file = root / "code.py"
    file.write_text("a\nb\nc\nd\n")
    note = memory.remember("A fact.", cites=["code.py:2-3"])
    file.unlink() if content is None else file.write_bytes(content)
    assert memory.get(note.id).stale == stale
    assert len(memory.upkeep().stale) == memory.stats().stale == stale
    file.write_text("rewritten\n")
    assert not memory.edit(note.id, cites=["code.py"]).stale


@pytest.mark.parametrize("reference", ["../outside.txt", "code.py:9", "code.py:0", "."])
def test_a_citation_must_be_real_lines_inside_the_project(memory, root, reference):
    (root.parent / "outside.txt").write_text("x\n")
    (root / "code.py").write_text("x\n")
    with pytest.raises(InvalidInputError, match="Cannot cite"):
        memory.remember("A fact.", cites=[reference])


def test_core_blocks_are_edited_in_place_and_never_recalled(memory):
    memory.core.append("User", "Likes tea.")
    memory.core.append("user", "Likes tea.")
    memory.core.append("user", "Works on billing.")
    block = memory.core.replace("user", "tea", "coffee")
    assert memory.core.blocks() == {"user": "Likes coffee.\nWorks on billing."}
    assert memory.search("coffee") == memory.standing().hits == []
    memory.core.rethink("user", "")
    assert memory.core.blocks() == {}
    memory.restore(block.id)
    assert memory.core.blocks() == {"user": block.text}


def test_a_core_edit_that_is_ambiguous_or_too_long_changes_nothing(memory):
    memory.core.rethink("user", "tea or tea")
    with pytest.raises(InvalidInputError, match="2 times"):
        memory.core.replace("user", "tea", "coffee")
    with pytest.raises(InvalidInputError, match="2,000"):
        memory.core.append("user", "x" * 2000)
    assert memory.core.blocks() == {"user": "tea or tea"}


def test_a_session_has_one_hand_off_and_it_can_be_found(memory):
    memory.handoffs.record("s1", goal="Add refunds", outcome="started")
    memory.handoffs.record("s2", goal="x" * 50_000, outcome="")
    last = memory.handoffs.record("s1", goal="Add refunds", outcome="done", open_work=["docs"])
    assert [handoff.session for handoff in memory.handoffs.recent(limit=9)] == ["s1", "s2"]
    assert (last.outcome, last.open_work) == ("done", ("docs",))
    assert ids(memory.search("refunds")) == [last.id]


def test_only_recorded_recalls_count(memory):
    note = memory.remember("Use pnpm.")
    hits = memory.recall("pnpm")
    assert memory.stats().shown == 0
    memory.record_recall(hits, session="s1", seconds=0.5)
    memory.record_recall([])
    stats = memory.stats()
    assert (stats.shown, stats.recalls, stats.silent_recalls) == (1, 2, 1)
    assert (stats.recalled_tokens, stats.recall_seconds) == (hits[0].tokens, 0.5)
    assert "shown in session s1" in str(memory.show(note.id))
    memory.record_recall(hits, count_shown=False)
    assert (memory.stats().recalls, memory.stats().shown) == (3, 1)
