import re
from pathlib import Path

import reflect_memory

EXPORTED = """
    KINDS Embedder EmbeddingError Guard Hit InvalidInputError Memory NotFoundError Note
    OnnxEmbedder ProtectedError ReflectMemoryError StoreError looks_like_correction
"""


def test_the_public_names_are_these_and_all_load():
    assert reflect_memory.__all__ == EXPORTED.split()
    assert all(getattr(reflect_memory, name) for name in reflect_memory.__all__)


def test_the_readmes_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
