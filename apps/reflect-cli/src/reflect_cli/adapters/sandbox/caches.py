"""Gives each project its own tool caches, so that a command cannot poison the shared ones."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ..home import private_dir

# Where the shared cache is, under the home folder. XDG_CACHE_HOME itself stays as it is, because
# tools keep things there that they only read later: browsers, models, environments.
_SHARED = (".cache", ".npm", ".cargo", ".rustup", ".bun", "go/pkg", "Library/Caches")
# Scratch space: an empty one costs only time.
_SCRATCH = {
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "npm_config_devdir": "node-gyp",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "GOLANGCI_LINT_CACHE": "golangci-lint",
    "CCACHE_DIR": "ccache",
    "COMPOSER_CACHE_DIR": "composer",
    "ZIG_GLOBAL_CACHE_DIR": "zig",
}
# Stores that builds read their sources from, with entries that show one to be in use. The shared
# store serves, read-only, until the project has downloaded something into its own.
_STORES = {"CARGO_HOME": ("cargo", "registry", "git"), "GOMODCACHE": ("go-mod", "cache")}


def shared_caches() -> list[Path]:
    named = (os.environ.get(name, "") for name in ("XDG_CACHE_HOME", *_SCRATCH, *_STORES))
    return [Path.home() / path for path in (*_SHARED, *filter(os.path.isabs, named))]


def cache_variables(cache: Path, network: bool) -> dict[str, str]:
    env = {name: f"{cache}/{folder}" for name, folder in _SCRATCH.items()}
    for name, (folder, *signs) in _STORES.items():
        if network or any(os.access(f"{cache}/{folder}/{sign}", os.F_OK) for sign in signs):
            env[name] = f"{cache}/{folder}"
    if network:
        _link_cargo_settings(cache / "cargo")
    return env


def _link_cargo_settings(own: Path) -> None:
    """Cargo keeps its settings, mirrors among them, in the same folder as its downloads."""
    shared = Path.home() / os.environ.get("CARGO_HOME", ".cargo")
    for name in ("config.toml", "config"):
        with suppress(OSError):
            if (shared / name).exists() and not own.is_symlink():
                (private_dir(own) / name).symlink_to(shared / name)
