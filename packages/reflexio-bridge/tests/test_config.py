import subprocess

import pytest
from reflexio_fake import FakeReflexio

from reflect_reflexio_bridge import Client, ConfigError, Identity, Server, ServerError

CLEAN = 'REFLEXIO_URL="http://localhost:9000/"\nREFLEXIO_API_KEY=k#1\n'


@pytest.fixture
def env_file(tmp_path):
    (tmp_path / "home/.reflexio").mkdir()
    return tmp_path / "home/.reflexio/.env"


@pytest.mark.parametrize(
    "raw",
    [
        *(
            CLEAN.encode(name)
            for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le")
        ),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.lower().encode(),
        b"# caf\xe9\nOTHER='\n" + CLEAN.encode(),
        b" export REFLEXIO_URL = localhost:9000 # ours\nREFLEXIO_API_KEY='k#1' # secret",
        "REFLEXIO_URL=“http://LOCALHOST:9000”\nREFLEXIO_API_KEY=old\nREFLEXIO_API_KEY=k#1".encode(),
    ],
)
def test_an_env_file_is_read_however_it_was_saved_and_never_written(env_file, raw):
    env_file.write_bytes(raw)
    assert Server.from_env() == Server("http://localhost:9000", api_key="k#1")
    assert env_file.read_bytes() == raw


def test_nothing_set_means_no_server():
    assert Server.from_env() is None


def test_the_files_key_goes_only_to_the_files_server(env_file, monkeypatch):
    env_file.write_text(CLEAN)
    monkeypatch.setenv("REFLEXIO_URL", "https://other.example")
    assert Server.from_env() == Server("https://other.example")
    assert Server.from_env(url="localhost:9000").api_key == "k#1"
    monkeypatch.setenv("REFLEXIO_API_KEY", "mine")
    assert Server.from_env().api_key == "mine"


@pytest.mark.parametrize(
    "line",
    ['REFLEXIO_URL="http://x', "REFLEXIO_URL=ftp://x", "REFLEXIO_URL=http:/x", "REFLEXIO_ULR=x"],
)
def test_a_bad_line_is_named(env_file, line):
    env_file.write_text(f"REFLEXIO_STORAGE=sqlite\n{line}\n")
    with pytest.raises(ConfigError, match=r"\.env, line 2: "):
        Server.from_env()


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("https://Team.example:443/", "https://team.example"),
        ("team.example/reflexio/api/", "https://team.example/reflexio"),
        (" 127.0.0.1:8061 ", "http://127.0.0.1:8061"),
        ("http://[::1]:8061//", "http://[::1]:8061"),
    ],
)
def test_one_server_has_one_spelling(given, url):
    assert Server(given).url == url


@pytest.mark.parametrize("url", ["", "http://", "http://a b", "a:port", "http://[", "x/?k=hunter2"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(ConfigError, match="Write it like") as caught:
        Server(url)
    assert "hunter2" not in str(caught.value)


def test_keys_stay_out_of_reprs_urls_and_other_headers():
    assert "hunter2" not in repr(Server(api_key="hunter2"))
    with pytest.raises(ConfigError, match="not in the URL"):
        Server("https://me:hunter2@team.example")
    with pytest.raises(ConfigError, match="Copy it again"):
        Server(api_key="a\r\nHost: b")


def test_discovery_passes_over_what_is_down_locked_or_not_reflexio(fake):
    with FakeReflexio() as down, FakeReflexio("key") as locked, FakeReflexio() as other:
        down.stop()
        other.fault = lambda path, body: b"<html>a dev server</html>"
        urls = (down.url, locked.url, other.url)
        assert Server.find_local(urls=urls) is None
        assert Server.find_local(urls=(*urls, fake.url)) == Server(fake.url)


def test_check_tries_the_key_and_names_missing_routes(fake):
    identity = Identity(user_id="u", agent_version="v")
    fake.key, fake.hidden_routes = "right", {"/api/finalize_session"}
    with Client(Server(fake.url, api_key="right"), identity) as client:
        assert client.check() == ["POST /api/finalize_session"]
        fake.hidden_routes = {"/api/search"}
        with pytest.raises(ServerError, match="lacks POST /api/search"):
            client.check()
    with Client(Server(fake.url), identity) as client, pytest.raises(ServerError) as caught:
        client.check()
    assert caught.value.reason == "unauthorized"
    assert "Authorization" not in fake.calls[-1][2]


@pytest.mark.parametrize("user_id", ["", "  ", None, "a" * 256, "a\nb"])
def test_a_user_id_that_would_lift_the_servers_filter_is_refused(user_id):
    with pytest.raises(ConfigError, match="user_id"):
        Identity(user_id=user_id, agent_version="v")


def git(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def repository(folder, email="alice@example.com", remote=None):
    git(folder, "init")
    git(folder, "config", "user.email", email)
    for number in range(2):
        git(folder, "-c", "user.name=A", "commit", "--allow-empty", "-m", f"{folder} {number}")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return identity_at(folder)


def identity_at(folder):
    return Identity.for_repository("My Robot", path=folder)


def test_clones_share_rules_but_not_a_user(tmp_path):
    alice = repository(tmp_path / "a/app")
    git(tmp_path, "clone", "--depth=1", (tmp_path / "a/app").as_uri(), "renamed")
    git(tmp_path / "renamed", "config", "user.email", "bob@example.com")
    bob = identity_at(tmp_path / "renamed")
    assert (bob.agent_version, bob.source) == (alice.agent_version, "my-robot")
    assert (alice.user_id[:6], bob.user_id[:4]) == ("alice-", "bob-")


def test_folders_of_one_name_share_nothing_and_a_move_changes_nothing(tmp_path):
    one, other = repository(tmp_path / "a/app"), repository(tmp_path / "b/app")
    assert one.user_id != other.user_id
    assert one.agent_version != other.agent_version
    (tmp_path / "a/app").rename(tmp_path / "moved")
    (tmp_path / "moved/src").mkdir()
    assert identity_at(tmp_path / "moved/src") == one


def test_a_remote_is_one_repository_however_it_is_spelled(tmp_path):
    remotes = [
        "git@work-alias:Acme/shop.git",
        "https://me:token@git.example/acme/shop/",
        "ssh://git@git.example:2222/acme/shop.git",
    ]
    found = {repository(tmp_path / str(n), remote=url) for n, url in enumerate(remotes)}
    fork = repository(tmp_path / "fork", remote="git@git.example:alice/shop.git")
    assert len(found) == 1
    assert fork not in found
    git(tmp_path / "fork", "remote", "add", "upstream", remotes[0])
    assert identity_at(tmp_path / "fork") in found


@pytest.mark.parametrize(
    ("ssh", "https"),
    [
        ("git@azure.example:v3/acme/web/shop", "https://acme@azure.example/acme/web/_git/shop"),
        ("ssh://git@stash.example:7999/web/shop.git", "https://stash.example/scm/web/shop.git"),
    ],
)
def test_teammates_share_rules_where_ssh_and_https_paths_differ(tmp_path, ssh, https):
    assert repository(tmp_path / "a", remote=ssh) == repository(tmp_path / "b", remote=https)


def test_adding_a_mirror_to_a_remote_changes_no_id(tmp_path):
    before = repository(tmp_path / "a", remote="git@git.example:acme/shop.git")
    git(tmp_path / "a", "remote", "set-url", "--add", "origin", "git@git.example:me/backup.git")
    assert identity_at(tmp_path / "a") == before


def test_there_is_an_identity_without_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert identity_at(tmp_path) == identity_at(tmp_path) != identity_at(tmp_path / "home")
    wide = Identity.for_repository("a", path=tmp_path, agent_version="acme-v1")
    assert wide.agent_version == "acme-v1"
