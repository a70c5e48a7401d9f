"""An output as HTML, with its differences from the reference marked word by word."""

import difflib
import re

from markupsafe import Markup

# Chinese, Japanese and Thai have no spaces, so there each letter is a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}]|[^\s{_UNSPACED}]+)")
_MOST_WORDS = 3000


def marked(output: str, reference: str) -> Markup:
    ours, theirs = (_WORD.findall(f" {text}")[:_MOST_WORDS] for text in (output, reference))
    true_words, words = ([word.strip() for word in text] for text in (theirs, ours))
    matcher, parts = difflib.SequenceMatcher(None, true_words, words, autojunk=False), []
    for change, a, b, c, d in matcher.get_opcodes():
        lacking, own = "".join(theirs[a:b]), "".join(ours[c:d])
        if change == "equal":
            parts.append(own)
        else:
            parts += [_tagged(tag, text) for tag, text in (("del", lacking), ("ins", own)) if text]
    return Markup("").join(parts)


def _tagged(tag: str, text: str) -> Markup:
    space = " " if text[0].isspace() else ""
    return Markup("{}<{tag}>{}</{tag}>").format(space, text.lstrip(), tag=tag)
