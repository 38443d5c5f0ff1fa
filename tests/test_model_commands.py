"""What the settings, `reflect models` and `reflect doctor` say when the model is amiss."""

import json
import sys

import pytest


def rows(reflect, part):
    report = json.loads(reflect.run("doctor", "--json").stdout)
    return {row["name"]: row for row in report["checks"] if row["part"] == part}


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('# mine\nmodel = "antropic/x"', "line 2: There is no provider"),
        ('model = "vllm/x"\ncheap_model = "x"', "line 2: 'x' is not a route"),
        ('model = "vllm/x"\n\neffort = "huge"', "line 3: effort is one of"),
        ('[routes]\ngood = ["vllm/x"]\nbad = ["nobody/x"]', "line 3: Route 'bad'"),
        ('[gateways.a]\nbase_url = "http://127.0.0.1"\nmodel = "a/x"', "line 3: model is inside"),
    ],
)
def test_a_setting_that_relay_refuses_is_named_by_its_line(reflect, text, place):
    reflect.home.mkdir(exist_ok=True)
    (reflect.home / "config.toml").write_text(text)
    result = reflect.exec("go")
    assert result["exit"] == 2
    assert f"{reflect.home / 'config.toml'}, {place}" in result["error"]


def test_a_wrong_model_is_blamed_on_the_project_or_the_flag_that_gave_it(reflect):
    reflect.configure('model = "vllm/x"')
    reflect.write(".reflect/config.toml", 'model = "nobody/x"')
    assert str(reflect.project / ".reflect/config.toml") in reflect.exec("go")["error"]
    assert "config.toml" not in reflect.exec("go", "-m", "other/x")["error"]


def test_an_effort_may_be_written_in_capitals(reflect):
    reflect.configure('effort = "High"')
    server = reflect.serve(["ok"])
    reflect.exec("go")
    assert server.requests[0].body["reasoning_effort"] == "high"


def test_a_mistyped_model_does_not_hide_the_list_that_would_correct_it(reflect):
    reflect.configure('model = "antropic/claude-haiku-4-5"')
    done = reflect.run("models", "haiku")
    assert (done.returncode, "anthropic/claude-haiku-4-5" in done.stdout) == (0, True)
    assert "Did you mean anthropic" in done.stderr


def test_a_provider_that_the_catalog_lacks_is_pointed_to_discovery(reflect):
    assert "--discover vllm" in reflect.run("models", "vllm").stdout
    assert reflect.run("models", "--discover", "nobody").returncode == 2


def test_doctor_reports_the_local_model_without_installing_it(reflect, closed_port):
    reflect.env["HF_ENDPOINT"] = f"http://127.0.0.1:{closed_port}"
    assert [row["status"] for row in rows(reflect, "local model").values()] == ["off"]
    assert not (reflect.home / "local").exists()

    for name in ("whole/model.gguf", "unfinished/downloads/0.part"):
        (file := reflect.home / "local/models-v1" / name).parent.mkdir(parents=True)
        file.write_bytes(bytes(2_000_000))
    reflect.env["REFLECT_OLLAMA"] = sys.executable
    found = rows(reflect, "local model")
    assert (found["runtime"]["detail"], found["models"]["detail"]) == (
        sys.executable,
        "whole (2 MB)",
    )
    assert rows(reflect, "relay")["model"]["status"] == "warning"


def test_doctor_names_a_local_model_setting_that_points_nowhere(reflect):
    reflect.configure('local_model = "~no-such-user/model.gguf"')
    (row,) = rows(reflect, "local model").values()
    assert (row["status"], "no-such-user" in row["detail"]) == ("failed", True)
    assert "GGUF" in row["fix"]
