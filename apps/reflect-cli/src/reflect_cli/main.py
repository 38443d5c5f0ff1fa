"""The `reflect` command: picks a front end. Nothing heavy is imported until one is chosen."""

from __future__ import annotations

import gc
import os
import sys
from importlib.machinery import SourceFileLoader

from . import __version__

_WRITE_CACHE = SourceFileLoader.set_data


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    _open_closed_streams()
    if arguments in (["--version"], ["-V"]):
        print(f"reflect {__version__}")
        return 0
    if argv is None and sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        # Python could otherwise neither read an accent in a prompt nor open a file that has one.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    _cache_bytecode()
    # Loading makes many objects and no garbage; `frontends.launch` turns collection back on.
    gc.disable()
    # httpx would load its own command line, and with it click, rich and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        from .frontends.launch import launch

        code = launch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        # Whoever read the output has left. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    gc.freeze()  # spares a last collection of objects that are about to go anyway
    return code


def _cache_bytecode() -> None:
    # PYTHONDONTWRITEBYTECODE is set for the user's project, and commands still inherit it. Obeying
    # it here would compile reflect and its libraries again at every launch.
    sys.dont_write_bytecode = False
    # Python 3.11 keeps a cache file that a full disk cut short, and that module then never loads.
    SourceFileLoader.set_data = _write_whole  # type: ignore[method-assign, assignment]


def _write_whole(loader: SourceFileLoader, path: str, data: bytes, **options: int) -> None:
    trial = f"{path}.{os.getpid()}"
    _WRITE_CACHE(loader, trial, data, **options)
    try:
        if os.stat(trial).st_size == len(data):
            os.replace(trial, path)  # noqa: PTH105 - pathlib may be the module that is loading
        else:
            os.unlink(trial)  # noqa: PTH108
    except OSError:
        return  # the cache is only a convenience


def _open_closed_streams() -> None:
    """Left closed, a stream's number would go to the next file opened, such as the session log."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))
