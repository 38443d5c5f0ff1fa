"""Past a limit that docs/limits.md states, reflect names it and stops before any model call."""

import pytest

from reflect_cli.frontends.launch import launch

DEEP = "[" * 100_000


@pytest.mark.parametrize(
    ("name", "content", "command", "message"),
    [
        (".reflect/config.toml", 10**10, "exec hi", "limit of 1 MB"),
        (".reflect/config.toml", f"a = {DEEP}", "exec hi", "nested too deeply"),
        (".reflect/config.toml", f"[{'a.' * 100_000}a]", "exec hi", "nested too deeply"),
        ("schema.json", 10**10, "exec hi --output-schema schema.json", "limit of 2 MB"),
        ("schema.json", DEEP, "exec hi --output-schema schema.json", "nested too deeply"),
        ("memories.json", 10**10, "memory import memories.json", "limit of 200 MB"),
        ("memories.json", DEEP, "memory import memories.json", "nested too deeply"),
        ("unused", "", f"memory add {'a' * 20_001}", "20,000"),
        ("unused", "", f"exec hi --deny Bash({'a' * 4000})", "4000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_too_much_is_refused(reflect, monkeypatch, capsys, name, content, command, message):
    server = reflect.serve([])
    path = reflect.write(name, content if isinstance(content, str) else "")
    if isinstance(content, int):
        with path.open("wb") as file:
            file.truncate(content)  # a hole, which takes no room
    monkeypatch.chdir(reflect.project)
    assert launch(command.split()) == 2
    assert message in capsys.readouterr().err
    assert (server.requests, reflect.logs) == ([], [])


def test_endless_piped_input_is_refused(reflect):
    server = reflect.serve([])
    with open("/dev/zero", "rb") as endless:  # noqa: PTH123
        result = reflect.exec("hi", stdin=endless)
    assert (result["exit"], server.requests) == (2, [])
    assert "limit of 50 MB" in result["error"]


def test_a_wrong_gateway_is_named_with_its_line(reflect, capsys):
    reflect.serve([], gateway='\ncontext_window = "many"')
    assert launch(["exec", "hi", "-C", str(reflect.project)]) == 2
    assert "config.toml, line 7: " in capsys.readouterr().err
