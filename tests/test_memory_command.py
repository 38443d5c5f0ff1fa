"""`reflect memory`, where it reads paths."""

import json
import subprocess


def test_a_path_with_a_dot_is_read_from_the_working_folder(reflect):
    subprocess.run(["git", "init", "-q", reflect.project], check=True)
    (web := reflect.project / "web").mkdir()
    (web / "app.ts").write_text("export {}\n")
    for path, cite in ((".", "./app.ts:1"), ("web", "web/app.ts"), (web, web / "app.ts")):
        places = ["--path", str(path), "--cite", str(cite)]
        done = reflect.run("memory", "add", "Use vitest.", *places, "--json", "-C", str(web))
        added = json.loads(done.stdout)
        assert (added["path"], added["citations"][0]["path"]) == ("web", "web/app.ts")


def test_a_global_memory_cannot_cite_a_file_of_one_project(reflect):
    (reflect.project / "a.py").write_text("pass\n")
    done = reflect.run("memory", "add", "Be brief.", "--global", "--cite", "a.py")
    assert (done.returncode, "--cite" in done.stderr) == (2, True)


def test_a_picture_that_cannot_be_written_names_its_file(reflect):
    done = reflect.run("memory", "graph", "--html", "absent/graph.html")
    assert (done.returncode, "Cannot write absent/graph.html" in done.stderr) == (2, True)
