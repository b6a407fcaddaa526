import json
from itertools import count

import pytest

from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.source import Source


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes or JSON rows to a file, and returns a source of it."""

    def write_file(name, content, **settings):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source((str(path),), **settings)

    return write_file


@pytest.fixture
def corpus_of(write, tmp_path):
    numbers = count()

    def build(rows, validation=None):
        train = write(f"train-{next(numbers)}.jsonl", rows)
        held = validation and write(f"validation-{next(numbers)}.jsonl", validation)
        return build_corpus(train, held, tmp_path / "cache")

    return build
