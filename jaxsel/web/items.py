"""Items as the page shows them."""

import hashlib
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse

from jaxsel.formats.exchange.batches import Question
from jaxsel.formats.exchange.media import find_media, names_media
from jaxsel.report.selection import markdown

# Opened in a tab of its own, an SVG is a document, whose scripts would run as the page's.
_INERT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox"}


class Items:
    """A file is served only once an item that names it was shown.

    Its address says nothing of its path, which often holds the class.
    """

    def __init__(self, media_folder: Path, outputs_shown: int = 0) -> None:
        self._folder, self._outputs_shown = media_folder, outputs_shown
        self._names: dict[str, str] = {}

    def shown(self, question: Question) -> dict[str, Any]:
        parts = [self.part(name, text) for name, text in question.details.items()]
        for place, part in enumerate(reversed(parts)):
            part["is_output"] = place < self._outputs_shown
        return {"ticket": question.ticket, "id": question.item_id, "parts": parts}

    def file(self, key: str) -> FileResponse:
        if not (media := find_media(self._names.get(key, ""), self._folder)):
            raise HTTPException(404)
        return FileResponse(media.path, media_type=media.mime_type, headers=_INERT)

    def part(self, name: str, text: str) -> dict[str, Any]:
        if media := find_media(text, self._folder):
            key = hashlib.sha256(bytes(media.path)).hexdigest()[:32]
            self._names[key] = text
            return {"name": name, "kind": media.kind, "value": f"media/{key}"}
        is_missing = names_media(text) and len(text.split()) == 1
        if is_missing or not self._outputs_shown:  # in a text to classify, a # is no heading
            return {"name": name, "kind": "missing" if is_missing else "text", "value": text}
        return {"name": name, "kind": "markdown", "value": text, "html": markdown.rendered(text)}
