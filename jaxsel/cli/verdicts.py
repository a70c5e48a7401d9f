"""`jaxsel status`, `confirm`, `compare`, `report` and `export`: what the labels have shown."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from jaxsel.cli import options
from jaxsel.console import plain_table, printable, say, stdout, warn
from jaxsel.errors import InputError
from jaxsel.files import require_absent, staged

if TYPE_CHECKING:
    from jaxsel.core.status import Status
    from jaxsel.live.selection import Selection

_EXIT_STATUS = {"passed": 0, "failed": 3, "undecided": 4}
_PEOPLE_SHOWN = 20


def status(
    path: options.Store,
    as_json: options.Json = False,
    check: Annotated[
        bool,
        Option("--check", help="Exit with 0 if confirmed or certain, 3 if refuted, and else 4."),
    ] = False,
    overturn: Annotated[
        bool, Option("--overturn", help="Count how many changed labels could overturn the verdict.")
    ] = False,
) -> None:
    """Say which model to take, how sure that is, and whether to stop."""
    from jaxsel.live.selection import Selection

    selection = Selection(path)
    found = selection.status(overturn=overturn or as_json)
    if as_json:
        options.print_json(dataclasses.asdict(found))
    else:
        print_status(selection)
    if check:
        raise Exit(_EXIT_STATUS[found.gate])


def confirm(
    path: options.Store,
    model: Annotated[
        str | None, Option(help="The model to test, if not the recommended one.")
    ] = None,
    against: Annotated[
        str | None, Option(help="Its only rival, such as the model in production.")
    ] = None,
    each_slice: Annotated[
        bool, Option("--each-slice", help="Test that it is good enough on every slice.")
    ] = False,
) -> None:
    """Turn the estimate into a guarantee: later batches confirm or refute one model."""
    from jaxsel.live.selection import Selection

    selection = Selection(path)
    selection.confirm(model, against=against, each_slice=each_slice)
    test = selection.status(overturn=False).confirmation
    if test and not test.is_decided:
        say("Batches are now drawn at random. Any item left unanswered counts against the model.\n")
    print_status(selection, briefly=True)


def compare(
    path: options.Store,
    model: Annotated[str, Argument(help="A model, such as a new one.")],
    other: Annotated[str, Argument(help="The model to compare it with.")],
    as_json: options.Json = False,
    out: Annotated[
        Path | None, Option(help="A .csv or .xlsx file for the items that it fixed and broke.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Say how much better one model is than another, and which items it fixed and broke."""
    from jaxsel.live.selection import Selection
    from jaxsel.report.selection import comparison, examples, export

    selection = Selection(path)
    if out:
        _require_table(out)
        require_writable([out], path, force)
    found = selection.compare(model, other)
    if as_json:
        options.print_json(dataclasses.asdict(found))
    else:
        status, shown = (
            selection.status(overturn=False),
            examples.of_pair(selection, [model, other]),
        )
        say("\n".join(comparison.sentences(found, status, path, shown)))
    if out:
        (warn if as_json else say)(f"Wrote {export.write_changes(selection, found, out)} to {out}.")


def report(
    path: options.Store,
    out: Annotated[Path, Option(help="The HTML file to write.")] = Path("report.html"),
    title: Annotated[str | None, Option(help="The title, if not the one given to start.")] = None,
    description: Annotated[
        str | None, Option(help="The text under the title, if not the one given to start.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write one HTML page with the verdict, the leading models and where they differ."""
    from jaxsel.report.selection.page import render

    page = render(path, title, description)
    require_writable([out], path, force)
    with staged(out.parent) as scratch:
        (scratch / out.name).write_text(page, encoding="utf-8")
    say(f"Wrote {out}.")


def export(
    path: options.Store,
    out: Annotated[Path, Option(help="A .csv or .xlsx file.")] = Path("labels.csv"),
    force: options.Force = False,
    salvage: Annotated[
        bool, Option("--salvage", help="Write the answers that are left in a damaged file.")
    ] = False,
    answers: Annotated[
        bool, Option("--answers", help="Write each person's own answers, with who and when.")
    ] = False,
) -> None:
    """Write the labels or grades collected so far."""
    from jaxsel.live.selection import Selection
    from jaxsel.report.selection.export import write_answers, write_labels

    _require_table(out)
    if salvage:
        _export_what_is_left(path, out, force)
        return
    selection = Selection(path)
    require_writable([out], path, force)
    say(f"Wrote {(write_answers if answers else write_labels)(selection, out)} to {out}.")
    say(selection._words.caveat)


def _export_what_is_left(path: Path, out: Path, force: bool) -> None:
    from jaxsel.live.history.salvage import salvage
    from jaxsel.report.selection.export import write_rows
    from jaxsel.report.selection.terms import count

    left = salvage(path)
    require_writable([out], path, force)
    write_rows(out, [left.header, *left.rows])
    say(f"Wrote {count(len(left.rows), 'answer')} to {out}.")
    for caveat in left.caveats:
        warn(caveat)


def _require_table(out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"{out}: its name must end in .csv or .xlsx.")


def require_writable(files: Sequence[Path], store: Path, force: bool) -> None:
    for file in files:
        if not file.parent.is_dir():
            raise InputError(f"{file}: there is no folder {file.parent}.")
        if file.is_dir() or (file.exists() and file.samefile(store)):
            raise InputError(f"{file} is a folder, or the selection itself. Choose another name.")
    if not force:
        require_absent(*files, advice="Choose another name, or overwrite it with --force.")


def conclude(selection: "Selection") -> None:
    """Ends a command that has changed a selection. It has the fit in hand, so it picks ahead."""
    from jaxsel.live.answers.requests import pick_ahead

    print_status(selection, briefly=True)
    pick_ahead(selection._file)


def print_status(
    selection: "Selection", briefly: bool = False, in_terminal: bool = False, is_race: bool = False
) -> None:
    from jaxsel.report.selection import scopes, terms, wording
    from jaxsel.report.selection.next_steps import next_steps

    found = selection.status(overturn=False)
    say(wording.headline(found), style="bold")
    for sentence in [wording.certainty(found), *wording.details(found)]:
        stdout.print(printable(sentence))
    if not briefly:
        headings = ["Chance\nof that", "Chance of\nbeing best"]
        headings += [f"Expected gap\nin {terms.gap_unit(found)}"]
        headings += [
            text.replace(" ", "\n", 1) for text in terms.further_columns(found, found.models[0])
        ]
        table = plain_table("May be within\nthe tolerance", *headings)
        for model in wording.contenders(found):
            chances = map(terms.model_chance, (model.probability_within, model.probability_best))
            further = terms.further_columns(found, model).values()
            table.add_row(printable(model.name), *chances, terms.gap(model), *further)
        stdout.print(table)
        if ties := wording.ties(found):
            say(ties)
        if found.slices and found.labels:
            _print_slices(found)
        for person in sorted(found.people, key=lambda each: not each.flagged)[:_PEOPLE_SHOWN]:
            say(wording.person(person))
        say(scopes.caveat(found))
    say(wording.spending(found))
    say(wording.advice(found), style="green" if found.can_stop else "yellow")
    for number, step in enumerate(next_steps(found, selection.path, in_terminal, is_race)):
        say(f"{'  or:' if number else 'Next:'} {step}")


def _print_slices(found: "Status") -> None:
    from jaxsel.report.selection import scopes

    headings, rows = scopes.slice_table(found)
    table = plain_table(*headings)
    for row in rows:
        table.add_row(*map(printable, row))
    stdout.print(table)
    stdout.print(printable(scopes.slice_legend(found)))
