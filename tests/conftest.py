import pytest

import tracedoctor


@pytest.fixture
def write(tmp_path):
    def write(content, name="input"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def load(write):
    """Checks text as if it were a file."""
    return lambda content, **settings: tracedoctor.load(write(content), **settings)
