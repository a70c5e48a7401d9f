import pytest

from jaxsel.files import staged


def test_a_failed_write_keeps_the_old_files(tmp_path):
    (tmp_path / "summary.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(tmp_path) as scratch:
        (scratch / "summary.csv").write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"summary.csv": "old"}
