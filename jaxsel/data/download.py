"""Fetching a published collection: verified, and whole or not at all."""

import hashlib
import http.client
import urllib.request
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxsel.console import progress
from jaxsel.data.catalogue import BUILT, CATALOGUE, TABLES, built_path, data_folder, find
from jaxsel.data.recipes import RECIPES
from jaxsel.errors import InputError, unknown_name
from jaxsel.files import staged

GITHUB = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


def fetch(name: str, server: str = GITHUB) -> Path:
    """Downloads a collection or a table into the data folder, unless it is there already."""
    if name in BUILT:
        return _build(name, server)
    if not (entry := (CATALOGUE | TABLES).get(name)):
        raise unknown_name("NAME", name, [*CATALOGUE, *BUILT, *TABLES])
    subfolder = "" if name in TABLES else name
    folder = data_folder() / subfolder
    target = folder if subfolder else folder.joinpath(*entry.blobs)
    if target.exists():
        for file, expected in entry.blobs.items():
            if not (folder / file).is_file() or blob_id((folder / file).read_bytes()) != expected:
                raise InputError(
                    f"{target} exists, but not with the published {file}. Move it away."
                )
        return target

    with staged(data_folder()) as scratch:
        (scratch / subfolder).mkdir(exist_ok=True)
        for file, expected in entry.blobs.items():
            content = _download(server, f"{entry.location}/{file}", expected)
            (scratch / subfolder / file).write_bytes(content)
    return target


def blob_id(content: bytes) -> str:
    """What `git hash-object` prints."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def digest(arrays: Mapping[str, np.ndarray]) -> str:
    """The SHA-256 of the arrays' names, types, shapes and values, however they are compressed."""
    found = hashlib.sha256()
    for key, array in sorted(arrays.items()):
        dtype = array.dtype.newbyteorder("<")
        found.update(f"{key} {dtype.str} {array.shape}".encode())
        found.update(array.astype(dtype).tobytes())
    return found.hexdigest()


def _build(name: str, server: str) -> Path:
    entry = BUILT[name]
    if stored := find(name):
        if _stored_digest(stored) != entry.digest:
            raise InputError(f"{stored} exists, but is not the catalogue's {name}. Move it away.")
        return stored

    wanted = {
        file: (path.format(file), blob)
        for path, blobs in entry.sources.items()
        for file, blob in blobs.items()
    }
    with progress() as bars:
        files = {
            file: _download(server, *wanted[file])
            for file in bars.track(wanted, len(wanted), description=f"Files of {name}")
        }
        arrays = RECIPES[name](files)
    if digest(arrays) != entry.digest:
        raise InputError(
            f"The files of {name} are the published ones, but what was built from them with "
            f"NumPy {np.__version__} has another checksum than the catalogue's. Nothing was stored."
        )
    target = built_path(name)
    with staged(target.parent) as scratch:
        np.savez_compressed(scratch / target.name, **arrays)  # type: ignore[arg-type]
    return target


def _stored_digest(path: Path) -> str | None:
    if not zipfile.is_zipfile(path):
        return None
    try:
        with np.load(path, allow_pickle=False) as archive:
            return digest({key: np.asarray(archive[key]) for key in archive})
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        return None


def _download(server: str, path: str, blob: str) -> bytes:
    url = f"{server.rstrip('/')}/{path}"
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"Could not download {url}: {error}") from error
    if blob_id(content) != blob:
        raise InputError(f"{url} is not the published file: its checksum differs.")
    return content
