import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from memory_doubles import ids

from reflect_memory import InvalidInputError, Memory

FORMATS = Path(__file__).parent / "formats"
EXPORT = (FORMATS / "export_1.json").read_text(encoding="utf-8")


def test_the_first_database_format_still_opens_and_searches(tmp_path):
    with closing(sqlite3.connect(tmp_path / "m.db")) as sql:
        sql.executescript((FORMATS / "database_1.sql").read_text(encoding="utf-8"))
    with Memory.open(tmp_path / "m.db") as memory:
        assert json.loads(memory.export_json()) == json.loads(EXPORT)
        assert memory.ledger.cursor("log") == 7
        for note in memory.list(kinds=["convention", "lesson"]):
            assert memory.search(note.text)[0].id == note.id


def test_terms_are_as_stored_databases_have_them(memory):
    """If this fails, the change to the analysis needs a migration that rebuilds the index."""
    memory.import_json(EXPORT)
    with closing(sqlite3.connect(":memory:")) as old, closing(sqlite3.connect(memory.path)) as new:
        old.executescript((FORMATS / "database_1.sql").read_text(encoding="utf-8"))
        query = "SELECT id, terms FROM memories ORDER BY id"
        assert new.execute(query).fetchall() == old.execute(query).fetchall()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_is_imported_without_loss_and_only_once(memory, encoding):
    content = EXPORT.replace("\n", "\r\n").encode(encoding)
    assert memory.import_json(content) == len(json.loads(EXPORT)["memories"])
    assert memory.import_json(content) == 0
    assert json.loads(memory.export_json()) == json.loads(EXPORT)


def test_an_export_can_be_copied_into_another_scope_of_the_same_file(memory):
    memory.import_json(EXPORT)
    assert memory.import_json(EXPORT, scope="copy") > memory.import_json(EXPORT, scope="copy") == 0
    assert len(memory.edges(scope="copy")) == len(memory.edges())


def test_an_imported_replacement_supersedes_the_copy_that_is_here(memory):
    old = memory.remember("Use npm.")
    with Memory.open(":memory:") as other:
        other.import_json(memory.export_json())
        new = other.remember("Use pnpm.", supersedes=[old.id])
        memory.import_json(other.export_json())
    assert ids(memory.list()) == [new.id]


def test_an_imported_block_does_not_hide_one_of_the_same_name(memory):
    memory.core.append("user", "Mine.")
    memory.import_json(EXPORT)
    assert memory.core.blocks() == {"user": "Mine.", "user (imported)": "Prefers short answers."}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (EXPORT[:900], "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "not a memory export"),
        (EXPORT.replace('"version": 1', '"version": 2', 1), "upgrade"),
        (EXPORT.replace('"lesson"', "7"), "memory 3"),
        (EXPORT.replace('"origin"', '"from"'), "edges"),
        (re.sub(r'"seconds": [\d.]+', '"seconds": NaN', EXPORT), "metrics"),
        (EXPORT.replace('"guards"', '"guard"', 1), "did you mean 'guards'"),
        (
            '{"format": "reflect-memory", "version": 1, "memories": [\n'
            '{"text": "One."}, // fine\n\n{"txt": "Two."},\n]}',
            "memory 2, from line 4: 'txt' is not known; did you mean 'text'",
        ),
    ],
    ids=range(9),
)
def test_a_bad_import_names_its_fault_and_adds_nothing(memory, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.import_json(content)
    assert memory.list(scope=None, status=None) == []


def test_comments_and_trailing_commas_in_an_edited_export_are_no_fault(memory):
    edited = """{"format": "reflect-memory", "version": 1, /* by hand */
        "memories": [{"text": "See http://docs.example/a,]", "mine": 1,},],}"""
    assert memory.import_json(edited.encode("utf-16")) == 1
    assert memory.list()[0].text == "See http://docs.example/a,]"


@pytest.mark.parametrize("about", [("a.py",), ("a, b", "é"), ('a", "b', "c"), ("a\\b", "[c]")])
def test_entities_come_back_as_they_were_given(about):
    with Memory.open(":memory:") as memory:
        assert memory.get(memory.remember("Noted.", about=about).id).about == about
