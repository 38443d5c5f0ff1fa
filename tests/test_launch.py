"""Launch time is kept by what is not imported."""

import os
import subprocess
import sys

HEAVY = {
    *("acp", "click", "huggingface_hub", "jsonschema", "keyring", "mcp", "numpy", "onnxruntime"),
    *("PIL", "prompt_toolkit", "pydantic", "pydantic_core", "pygments", "rattler"),
    *("reflect_reflexio_bridge", "rich", "structlog", "tiktoken", "tree_sitter"),
}


def imported(reflect, *arguments):
    reflect.env["PYTHONVERBOSE"] = "1"
    done = reflect.start(*arguments)
    lines = done.communicate()[1].splitlines()
    assert done.returncode == 0
    return {line.split("'")[1].split(".")[0] for line in lines if line.startswith("import '")}


def test_a_short_exec_loads_nothing_heavy(reflect):
    reflect.serve(["hello"])
    reflect.write("AGENTS.md", "Be brief.")
    modules = imported(reflect, "exec", "hi")
    assert "httpx" in modules
    assert modules & HEAVY == set()


def test_the_version_loads_no_front_end(reflect):
    assert imported(reflect, "--version") & {"argparse", "asyncio", "dataclasses"} == set()


def test_modules_are_compiled_once_even_where_a_project_forbids_bytecode(reflect, tmp_path):
    reflect.env |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPYCACHEPREFIX": str(tmp_path / "pyc")}
    reflect.run("sessions")
    assert list((tmp_path / "pyc").rglob("launch.*.pyc"))


def test_a_full_disk_at_the_first_launch_leaves_no_broken_bytecode(reflect, tmp_path):
    reflect.env |= {"PYTHONPYCACHEPREFIX": str(tmp_path / "pyc")}
    program = """
import resource
from reflect_cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
main(["sessions"])
"""
    subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | reflect.env,
        cwd=reflect.project,
        check=True,
    )
    assert list((tmp_path / "pyc").rglob("catalog.*.pyc")), "small ones are still cached"
    done = reflect.run("sessions")
    assert (done.returncode, done.stderr) == (0, "")
