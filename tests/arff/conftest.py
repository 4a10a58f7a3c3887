import pytest


@pytest.fixture
def arff(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="t.arff"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def table(arff):
    """Write a file from "name type; name type" and rows. The first attribute is on line 2."""

    def write(attributes, *rows, relation="t", name="t.arff"):
        declarations = [f"@attribute {part.strip()}" for part in attributes.split(";")]
        return arff("\n".join([f"@relation '{relation}'", *declarations, "@data", *rows, ""]), name)

    return write
