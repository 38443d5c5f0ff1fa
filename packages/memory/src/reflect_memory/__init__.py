"""Long-term memory for agents: a SQLite graph with ranked, budgeted recall."""

# An agent opens its memory on every launch. So modules load on first use, and those that opening
# and recalling need do without typing, dataclasses and pathlib, which would double the cost.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._corrections import looks_like_correction
    from ._embedder import Embedder, OnnxEmbedder
    from ._errors import (
        EmbeddingError,
        InvalidInputError,
        NotFoundError,
        ProtectedError,
        ReflectMemoryError,
        StoreError,
    )
    from ._memory import Memory
    from ._note import KINDS, Guard, Hit, Note

__all__ = [
    "KINDS",
    "Embedder",
    "EmbeddingError",
    "Guard",
    "Hit",
    "InvalidInputError",
    "Memory",
    "NotFoundError",
    "Note",
    "OnnxEmbedder",
    "ProtectedError",
    "ReflectMemoryError",
    "StoreError",
    "looks_like_correction",
]

_HOMES = {
    "_corrections": "looks_like_correction",
    "_embedder": "Embedder OnnxEmbedder",
    "_errors": "EmbeddingError InvalidInputError NotFoundError ProtectedError ReflectMemoryError"
    " StoreError",
    "_memory": "Memory",
    "_note": "KINDS Guard Hit Note",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                home = __import__(f"{__name__}.{module}", fromlist=[name])
                value = globals()[name] = getattr(home, name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
