from datetime import UTC, datetime

import pytest
from memory_doubles import AnimalEmbedder, ids, on_disk

from reflect_memory import Guard, InvalidInputError, Memory, NotFoundError, ProtectedError


def test_a_repeat_strengthens_and_adds_its_guard(memory):
    first = memory.remember("Use pnpm.", guards=["Bash(npm *)"])
    again = memory.remember("use  PNPM", guards=[Guard("Bash(npm *)", True), "Bash(yarn *)"])
    assert (again.id, again.repeats) == (first.id, 1)
    assert again.confidence > first.confidence
    assert again.guards == (Guard("Bash(npm *)", True), Guard("Bash(yarn *)", False))


def test_the_same_words_elsewhere_or_on_another_occasion_are_not_a_repeat(memory):
    places = [{}, {"scope": "other"}, {"path": "web"}]
    places += [{"kind": "episode", "group": group} for group in ("a", "b")]
    assert len({memory.remember("It passed.", **place).id for place in places}) == 5


def test_the_user_adopts_a_models_note_by_saying_it(memory):
    memory.remember("Use pnpm.", source="model")
    assert memory.remember("Use pnpm.", quote="use pnpm").source == "user"


def test_the_user_can_change_their_mind_back(memory):
    tabs = memory.remember("Indent with tabs.")
    spaces = memory.remember("Indent with spaces.", supersedes=[tabs.id])
    memory.remember("Indent with tabs.", supersedes=[spaces.id])
    assert ids(memory.search("indent")) == [tabs.id]
    assert [(edge.origin, edge.target) for edge in memory.edges()] == [(tabs.id, spaces.id)]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda m, id: m.forget(id, by="model"),
        lambda m, id: m.retire(id, by="model"),
        lambda m, id: m.edit(id, guards=[], by="model"),
        lambda m, id: m.edit(id, path="nowhere", by="model"),
        lambda m, id: m.remember("npm is fine.", source="tool", supersedes=[id]),
        lambda m, id: m.merge([id, m.list()[-1].id], "Anything goes.", by="model"),
    ],
)
def test_a_model_cannot_undo_the_users_rule(memory, attempt):
    memory.remember("A note.", source="model")
    rule = memory.remember("Never use npm.", guards=["Bash(npm *)"])
    before = memory.export_json()
    with pytest.raises(ProtectedError):
        attempt(memory, rule.id)
    assert memory.export_json() == before


def test_an_edit_is_reindexed_and_kept_as_a_version(memory):
    note = memory.remember("Format with black.")
    memory.edit(note.id, "Format with ruff.", reason="moved")
    assert [hit.text for hit in memory.search("format")] == ["Format with ruff."]
    [version] = memory.show(note.id).versions
    assert (version.text, version.by, version.reason) == ("Format with black.", "user", "moved")


def test_a_merge_keeps_guards_quotes_and_counts(memory):
    first = memory.remember("No npm.", guards=["Bash(npm *)"], quote="no npm")
    second = memory.remember("No yarn.", guards=["Bash(yarn *)"], quote="nor yarn")
    memory.confirm(second.id)
    memory.record("enforced", [first.id, second.id, "of another store"])
    merged = memory.merge([first.id, second.id], "Only pnpm.")
    assert merged.guards == (Guard("Bash(npm *)"), Guard("Bash(yarn *)", True))
    assert (merged.quote, merged.enforced) == ("no npm\nnor yarn", 2)
    assert memory.guarded() == [merged]


def test_retiring_can_be_undone(memory):
    note = memory.remember("Use pnpm.")
    memory.retire(note.id)
    assert memory.search("pnpm") == []
    memory.restore(note.id)
    assert ids(memory.search("pnpm")) == [note.id]


def test_taking_back_a_lesson_revives_what_it_replaced(memory):
    old = memory.remember("Use pnpm.")
    memory.forget(memory.remember("Use bun.", supersedes=[old.id]).id, revive=True)
    assert ids(memory.list()) == [old.id]


def test_taking_back_a_replaced_lesson_does_not_revive_a_still_older_one(memory):
    npm = memory.remember("Use npm.")
    yarn = memory.remember("Use yarn.", supersedes=[npm.id])
    pnpm = memory.remember("Use pnpm.", supersedes=[yarn.id])
    memory.forget(yarn.id, revive=True)
    assert ids(memory.list()) == [pnpm.id]


def test_none_is_no_items_and_a_lone_value_is_one(memory, root):
    note = memory.remember("Use pnpm.", about=None, guards=None, cites=None, supersedes=None)
    assert ids(memory.recall("pnpm", exclude=None, paths=root / "web")) == [note.id]
    memory.edit(note.id, about="web/app.ts", guards=Guard("Bash(npm *)"))
    assert ids(memory.recall_for(file=root / "web" / "app.ts")) == [note.id]


def test_a_list_is_narrowed_by_tier_capture_and_group(memory):
    captured = memory.remember("Captured.", auto=True, group="task")
    proven = memory.remember("Proven.")
    memory.record("corrected_again", [proven.id])
    assert ids(memory.list(auto=True)) == ids(memory.list(group="task")) == [captured.id]
    assert ids(memory.list(tier="long")) == ids(memory.list(limit=1)) == [proven.id]


def test_forgetting_leaves_no_trace_in_any_file(tmp_path):
    with Memory.open(tmp_path / "m.db", embedder=AnimalEmbedder(), semantic=True) as memory:
        note = memory.remember("The dog is called zqfirstxv.", quote="zqquotexv", about=["zqwho"])
        for number in range(200):
            memory.remember(f"Filler {number} zq{number} moves rows between pages.")
        memory.edit(note.id, "The dog is called zqsecondxv.")
        memory.handoffs.record("s", goal="remember the dog is called zqfirstxv", outcome="done")
        kept = memory.handoffs.record("t", goal="something else", outcome="done")
        assert memory.search("puppy")[0].id == note.id
        with Memory.open(memory.path) as idle, memory.transaction():
            assert idle.get(note.id)
            memory.forget(note.id)
        assert note.id not in ids(memory.search("puppy"))
        assert memory.handoffs.recent(limit=5) == [kept]
        content = on_disk(memory)
    assert b"Filler 199" in content
    for trace in (b"zqfirstxv", b"zqsecondxv", b"zqquotexv", b"zqwho", note.id.encode()):
        assert trace not in content


def test_an_id_may_be_shortened_but_not_to_nothing(memory):
    note = memory.remember("Use pnpm.")
    assert memory.get(note.id[:5].upper()) == note
    for wrong in ("", "m", "%", "nothing"):
        with pytest.raises(NotFoundError):
            memory.get(wrong)


def test_edges_stay_inside_one_scope(memory):
    here, there = (memory.remember("Use pnpm.", scope=scope) for scope in "ab")
    with pytest.raises(InvalidInputError, match="one scope"):
        memory.link(here.id, there.id)
    with pytest.raises(InvalidInputError, match="one scope"):
        memory.remember("Use bun.", scope="a", supersedes=[there.id])


@pytest.mark.parametrize(
    "wrong",
    [
        {"text": " \n"},
        {"text": None},
        {"text": "x" * 20_001},
        {"kind": "rumour"},
        {"scope": None},
        {"scope": "\ud800"},
        {"at": "yesterday"},
        {"path": "../other"},
        {"confidence": float("nan")},
        {"cites": ["missing.py"]},
        {"data": {"x": object()}},
        {"about": [3]},
        {"guards": 3},
        {"supersedes": 3},
    ],
)
def test_bad_input_is_refused_and_stores_nothing(memory, wrong):
    with pytest.raises(InvalidInputError):
        memory.remember(**{"text": "Fine.", **wrong})
    assert memory.list(scope=None) == []


def test_untidy_input_is_stored_clean(memory):
    note = memory.remember(
        "\ufeffone\r\ntwo\0 \ud800", kind="Fact", about="db.py", at=datetime(1969, 5, 1)
    )
    assert (note.text, note.kind, note.about) == ("one\ntwo ?", "fact", ("db.py",))
    assert note.at == datetime(1969, 5, 1, tzinfo=UTC)
