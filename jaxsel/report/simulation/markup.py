"""A league table as LaTeX or Markdown, in which names stay text."""

import re
import string
import textwrap
import unicodedata
from collections.abc import Callable, Iterable

from jaxsel.console import printable
from jaxsel.report.simulation.league import Cell, League

_TEST = "not significantly worse (paired tests with Holm's correction in each row, 5% level)."
_TEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\ they would be read as its options
    "-": "-{}",  # two would join into a dash
    '"': r"\texttt{\char34}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "γ": r"$\gamma$",
    "ε": r"$\varepsilon$",
    "λ": r"$\lambda$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def as_tex(table: League) -> str:
    """A float that needs only the package booktabs."""

    def cell(each: Cell) -> str:
        text = tex(each.text)
        if each.is_best:
            return f"\\textbf{{{text}}}"
        return f"\\underline{{{text}}}" if each.is_close else text

    def line(first: str, others: Iterable[str]) -> str:
        return f"{' & '.join([tex(first), *others])} \\\\"

    def stacked(heading: str) -> str:
        parts = textwrap.wrap(heading, 9, break_long_words=False, break_on_hyphens=False)
        text = r" \\ ".join(map(tex, parts))
        return text if len(parts) < 2 else r"\begin{tabular}[b]{@{}r@{}}" + text + r"\end{tabular}"

    count = len(table.headings)
    ranks = [r"\midrule", line("Mean rank", map(cell, table.ranks))] if table.ranks else []
    caption = tex(f"{table.caption} Bold is best, and underlined is {_TEST}")
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        f"\\caption{{{caption}}}",
        r"\smallskip",
        r"\small" if count <= 6 else r"\scriptsize\setlength{\tabcolsep}{1.8pt}",
        f"\\begin{{tabular}}{{@{{}}l{'r' * count}@{{}}}}",
        r"\toprule",
        line("Collection", map(stacked, table.headings)),
        r"\midrule",
        *(line(title, map(cell, cells)) for title, cells in table.rows),
        *ranks,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(table: League) -> str:
    def cell(each: Cell) -> str:
        text = markdown(each.text)
        if each.is_best:
            return f"**{text}**"
        return f"*{text}*" if each.is_close else text

    ranks = [("Mean rank", table.ranks)] if table.ranks else []
    rows = [["Collection", *map(markdown, table.headings)], [":--", *["--:"] * len(table.headings)]]
    rows += [[markdown(title), *map(cell, cells)] for title, cells in table.rows + ranks]
    caption = markdown(f"{table.caption} Bold is best, and italic is {_TEST}")
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{caption}\n"


def tex(text: str) -> str:
    """A character that pdfLaTeX cannot set becomes its code point, such as U+732B."""
    return "".join(map(_tex_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", printable(" ".join(text.split())))


def _tex_character(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if character in _TEX:
        return _TEX[character]
    if " " <= character <= "~":
        return character
    if letter in string.ascii_letters and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{letter}}}"
    return f"U+{ord(character):04X}"


FORMATS: dict[str, Callable[[League], str]] = {"tex": as_tex, "md": as_markdown}
