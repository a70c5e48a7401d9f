"""Models' outputs as HTML. It holds no markup of theirs, and loads nothing."""

import functools
import re

from markdown_it import MarkdownIt
from markupsafe import Markup

_LONGEST = 100_000  # letters; a longer text would take seconds, and stays as it is
_SAFE_LINK = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
_ATTRIBUTES = {
    "link_open": {"target": "_blank", "rel": "noopener noreferrer nofollow"},
    "table_open": {"tabindex": "0"},  # a wide table scrolls, also by keyboard
}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


def rendered(text: str) -> Markup:
    if len(text) > _LONGEST:
        return Markup("<pre>{}</pre>").format(text)
    parser = _parser()
    blocks = parser.parse(text)
    for token in (each for block in blocks for each in (block, *(block.children or ()))):
        token.attrs.update(_ATTRIBUTES.get(token.type, {}))
        if style := token.attrs.pop("style", None):  # the page's policy forbids styles in tags
            token.attrs["class"] = str(style).removeprefix("text-align:")
    return Markup(parser.renderer.render(blocks, parser.options, {}))


@functools.cache
def _parser() -> MarkdownIt:
    """A definition of a link would vanish, and a grader must see all that a model wrote."""
    parser = _Parser("commonmark", {"html": False, "breaks": True})
    return parser.enable(["table", "strikethrough"]).disable(["image", "reference"])
