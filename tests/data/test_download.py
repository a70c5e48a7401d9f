import io

import numpy as np
import pytest

import jaxsel
from jaxsel.data import catalogue, download
from tests.data.loopback import serving
from tests.helpers import python


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a collection named "tiny" on loopback. Yields the URL and its folder."""
    folder = tmp_path / "served" / "here"
    folder.mkdir(parents=True)
    blobs = {}
    for file, array in {"predictions.npy": np.eye(3, dtype=int), "oracle.npy": [0, 1, 0]}.items():
        np.save(content := io.BytesIO(), array)
        (folder / file).write_bytes(content.getvalue())
        blobs[file] = download.blob_id(content.getvalue())
    entry = catalogue.Entry(about="", location="here", blobs=blobs)
    monkeypatch.setitem(catalogue.CATALOGUE, "tiny", entry)

    with serving(folder.parent) as url:
        yield url, folder


def test_the_blob_id_is_gits():
    assert download.blob_id(b"test content\n") == "d670460b4b4aece5915caf5c68d12f560a9fe3e4"


def test_a_fetched_collection_loads_and_is_not_fetched_again(server):
    url, served = server
    download.fetch("tiny", url)
    (served / "oracle.npy").unlink()
    download.fetch("tiny", url)
    assert jaxsel.load("tiny").labels.tolist() == [0, 1, 0]


def test_a_table_is_fetched_as_one_file(server, data_folder, monkeypatch):
    url, served = server
    blobs = {"oracle.npy": catalogue.CATALOGUE["tiny"].blobs["oracle.npy"]}
    monkeypatch.setitem(
        catalogue.TABLES, "table", catalogue.Entry(about="", location="here", blobs=blobs)
    )
    assert download.fetch("table", url) == catalogue.find("table") == data_folder / "oracle.npy"
    assert catalogue.find("table").read_bytes() == (served / "oracle.npy").read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda file: file.write_bytes(b"other"), "checksum"), (lambda file: file.unlink(), "404")],
)
def test_a_bad_download_leaves_nothing(server, data_folder, damage, message):
    url, served = server
    damage(served / "oracle.npy")
    with pytest.raises(jaxsel.InputError, match=message):
        download.fetch("tiny", url)
    assert not list(data_folder.iterdir())


def test_a_users_own_folder_is_never_replaced(server, data_folder):
    (data_folder / "tiny").mkdir(parents=True)
    (data_folder / "tiny" / "predictions.npy").write_text("mine")
    with pytest.raises(jaxsel.InputError, match="Move it away"):
        download.fetch("tiny", server[0])
    assert (data_folder / "tiny" / "predictions.npy").read_text() == "mine"


def test_the_commands_list_and_refuse(server):
    listed = python("-m", "jaxsel", "data", "list")
    assert all(name in listed.stdout for name in catalogue.CATALOGUE if name != "tiny")
    refused = python("-m", "jaxsel", "data", "fetch", "pacs", "--server", server[0])
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "404" in refused.stderr
