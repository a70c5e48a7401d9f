"""The image and audio files that items name. A selection may come from a stranger."""

import re
from pathlib import Path
from typing import NamedTuple

_SUFFIX = re.compile(
    r"\.(png|jpe?g|gif|webp|avif|bmp|svg|wav|mp3|flac|og[ga]|opus|m4a|aac)$", re.IGNORECASE
)
_ELSEWHERE = re.compile(r"[a-z][a-z\d+.-]+://|[/\\]{2}", re.IGNORECASE)  # a URL, or a Windows share
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/avif": rb"....ftypavi[fs]",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/svg+xml": rb"(\xef\xbb\xbf)?\s*(?>(<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*)*<svg\b",
    "audio/wav": rb"RIFF....WAVE",
    "audio/mpeg": rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "audio/aac": rb"\xff[\xf1\xf9]",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/mp4": rb"....ftyp(M4A |mp42|isom)",
}


class Media(NamedTuple):
    path: Path
    mime_type: str

    @property
    def kind(self) -> str:
        """Either "image" or "audio"."""
        return self.mime_type.partition("/")[0]


def names_media(text: str) -> bool:
    return bool(_SUFFIX.search(text.strip()))


def find_media(text: str, folder: Path) -> Media | None:
    """The local file that a cell names, if both its name and its first bytes are those of media."""
    if not names_media(text) or _ELSEWHERE.match(text.strip()):
        return None
    try:
        path = (folder / text.strip()).absolute()
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError:  # not readable, or too long to be a name
        return None
    found = (kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL))
    return next((Media(path, mime_type) for mime_type in found), None)
