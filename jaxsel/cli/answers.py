"""`jaxsel ask`, `tell`, `undo` and `label`: questions out, answers in."""

import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from jaxsel.cli import options, verdicts
from jaxsel.console import say, warn
from jaxsel.errors import InputError, first_few
from jaxsel.live import USUAL_BATCH

if TYPE_CHECKING:
    from jaxsel.live.selection import Selection

_COMMANDS = {"s": "skip", "u": "undo", "q": "quit"}
_OWNERS = "A label that the owner told changes only without --by."
_TO_VOTE = "To let several people vote, tell each one's file with --by."
_OUTPUTS_AT_ONCE = 8  # so that one item's outputs come together
By = Annotated[
    str | None, Option(help="Who answers. Several people's answers are settled by majority.")
]


def ask(
    path: options.Store,
    out: Annotated[Path, Option(help="The file to write: .csv, .xlsx, or .json for Label Studio.")],
    n: Annotated[int, Option("-n", help="The number of items to ask for.")] = USUAL_BATCH,
    pending: Annotated[bool, Option("--pending", help="Write the unanswered items again.")] = False,
    uniform: Annotated[
        bool,
        Option("--uniform", help="Sample at random, to measure accuracy, F1 or another metric."),
    ] = False,
    measure: Annotated[
        bool,
        Option("--measure", help="Sample to measure the winner, with fewer labels than --uniform."),
    ] = False,
    review: Annotated[
        bool, Option("--review", help="Ask another person about disputed and decisive labels.")
    ] = False,
    force: options.Force = False,
) -> None:
    """Write the next items to label, or outputs to grade."""
    from jaxsel.formats.exchange import batches
    from jaxsel.live.selection import Selection
    from jaxsel.report.selection.scopes import too_small
    from jaxsel.report.selection.terms import count

    if pending + uniform + measure + review > 1:
        raise InputError("--measure, --review, --pending and --uniform exclude each other.")
    selection, files = Selection(path), batches.files_for(out)
    words, is_text = selection._words, _takes_text(selection)
    verdicts.require_writable(files, path, force)
    if pending:
        questions = selection.pending()
    else:
        questions = selection.ask(n, uniform=uniform, measure=measure, review=review)
    if not questions:
        if pending:
            say("No item is pending.")
        elif (status := selection.status(overturn=False)).is_pool_too_small:
            say(too_small(status))
        else:
            say("No item is left that is worth asking for.")
        return
    try:
        batches.write_batch(
            out,
            questions,
            selection.classes,
            selection.scale,
            selection.media_folder,
            words.column,
            is_text,
        )
    except OSError as error:
        raise OSError(f"{out}: {error}. `jaxsel ask --pending` writes its items again.") from error

    say(f"Wrote {count(len(questions), words.query)} to {out}.")
    if len(files) > 1:
        say(f"In Label Studio, paste {files[1]} as the labelling config and import {out}.")
        say(f"Next: jaxsel tell {shlex.quote(str(path))} EXPORT")
    else:
        wanted = _wanted(selection, f"one of {first_few(selection.classes, 12)}")
        say(f"Fill in {words.column} with {wanted}, or put an x in skip.")
        signature = " --by NAME  # someone who has not labelled these" if review else ""
        say(f"Next: jaxsel tell {shlex.join([str(path), str(out)])}{signature}")
    if out.suffix.lower() == ".csv" and (fragile := batches.fragile(selection.classes)):
        warn(f"A spreadsheet would rewrite {first_few(fragile)} in a CSV file. Prefer .xlsx.")
    selection.status(overturn=False)  # The verdict is stored now, so that `status` is quick.


def tell(
    path: options.Store,
    answers: Annotated[Path, Argument(help="A filled-in batch, or an export of Label Studio.")],
    replace: Annotated[bool, Option("--replace", help="Let labels replace earlier ones.")] = False,
    new_classes: options.NewClasses = False,
    label_column: Annotated[
        str | None, Option(help="The column with the labels, if it is not label.")
    ] = None,
    outliers: Annotated[
        bool, Option("--outliers", help="Accept numbers that are far from every prediction.")
    ] = False,
    by: By = None,
    pass_over: options.PassOver = False,
    score: options.Score = None,
) -> None:
    """Store a file of answers. One mistake in it refuses the whole file."""
    from jaxsel.live.selection import Selection
    from jaxsel.report.selection.terms import count
    from jaxsel.report.selection.wording import outcomes

    selection = Selection(path, score=options.own_score(score))
    receipt = selection.tell(
        answers,
        by=by,
        pass_over=pass_over,
        replace=replace,
        new_classes=new_classes,
        label_column=label_column,
        outliers=outliers,
    )
    say("\n".join(outcomes(receipt, selection._words.answer)))
    for note in receipt.notes:
        warn(note)
    say("")
    verdicts.conclude(selection)
    if receipt.conflicting:
        labels = selection.labels()
        shown = [item for item in receipt.conflicting if item in labels][:5]
        kept = ", ".join(f"{labels[item]!r} for {item!r}" for item in shown)
        warn(
            f"\nWarning: {answers} contradicts {count(len(receipt.conflicting), 'earlier label')}, "
            f"and the verdict above rests on the earlier ones{kept and ', such as '}{kept}. If "
            f"this file is right, tell it again with --replace. {_OWNERS if by else _TO_VOTE}"
        )


def undo(
    path: options.Store,
    item: Annotated[str, Argument(help="The item's id, as in a batch or in export --answers.")],
    by: Annotated[str | None, Option(help="Take back only this person's answer.")] = None,
) -> None:
    """Take back the answers about one item."""
    from jaxsel.live.selection import Selection

    selection = Selection(path)
    with warnings.catch_warnings(record=True) as notes:
        selection.undo(item, by)
    say(f"Took back {f'the answer of {by}' if by else 'all answers'} about {item}.\n")
    for note in notes:
        warn(note.message)
    verdicts.conclude(selection)


def label(
    path: options.Store,
    new_classes: options.NewClasses = False,
    by: By = None,
    score: options.Score = None,
) -> None:
    """Label one item at a time, here in the terminal."""
    from jaxsel.live.selection import Selection
    from jaxsel.report.selection import terms, wording

    selection, answered = Selection(path, score=options.own_score(score)), list[str]()
    # Other pending items may be out with colleagues, so only the undone ones are asked again.
    queue, was_done = [], wording.has_enough(selection.status(overturn=False))
    asked = {question.item_id: question for question in selection.pending()}
    offer = f"{terms.count(len(asked), 'item')} pending. Answer those first? [y/N] "
    if asked and _read(offer).lower() in ("y", "yes"):
        queue = list(asked.values())[::-1]
    if selection.classes and not selection._words.shown:
        say(f"Classes: {first_few(selection.classes, 40)}")
    is_text = _takes_text(selection)
    wanted = _wanted(selection, "a class or the start of one")
    say(f"Type {wanted}, /s to skip, /u to undo or /q to quit.")
    while queue := queue or selection.ask(_OUTPUTS_AT_ONCE if selection.scale else 1)[::-1]:
        question = asked[queue[-1].item_id] = queue[-1]
        say(f"\n{question.item_id}", style="bold")
        for name, text in question.details.items():
            say(f"{name}: {text}")
        typed = _read("> ")
        command = _command(typed, selection.classes) if typed[:1] == "/" or not is_text else None
        if command == "quit":
            break
        if command == "undo":
            if answered:
                selection.undo(answered[-1], by)
                queue.append(asked[answered.pop()])
            else:
                warn("There is nothing to undo.")
        elif typed and _store(
            selection, question.item_id, None if command else typed, new_classes, by
        ):
            answered.append(queue.pop().item_id)
            status = selection.status(overturn=False)
            if wording.has_enough(status) and not was_done:
                say(f"\n{wording.headline(status)}. {wording.advice(status)}", style="green")
            was_done = wording.has_enough(status)
    say("")
    verdicts.print_status(selection, briefly=True, in_terminal=True)


def _takes_text(selection: "Selection") -> bool:
    from jaxsel.kinds.registry import KINDS

    return bool(KINDS[selection.settings.metric].answering.scored)


def _wanted(selection: "Selection", of_classes: str) -> str:
    if scale := selection.scale:
        return f"a number from {scale[0]:g} (worst) to {scale[1]:g} (best)"
    if _takes_text(selection):
        return "the right text"
    if selection._words.shown:
        return ", ".join(selection.classes)
    return of_classes if selection.classes else "a number"


def _read(prompt: str) -> str:
    try:
        return input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        return "/q"


def _command(typed: str, classes: list[str]) -> str | None:
    """The slash may be left out where no class could be meant."""
    word = typed.lower()
    if typed in classes or any(name.lower().startswith(word) for name in classes):
        return None
    word = word.removeprefix("/")
    return word if word in _COMMANDS.values() else _COMMANDS.get(word)


def _store(
    selection: "Selection", item_id: str, typed: str | None, new_classes: bool, by: str | None
) -> bool:
    started = [c for c in selection.classes if typed and c.casefold().startswith(typed.casefold())]
    if len(started) == 1 and not new_classes:
        typed = started[0]
    try:
        receipt = selection.tell({item_id: typed}, by=by, new_classes=new_classes)
    except InputError as error:
        warn(f"That could be {first_few(started)}." if len(started) > 1 else error)
        return False
    if receipt.queried:
        query = "That is far outside every prediction. Is it right, and in the right unit? [y/N] "
        if _read(query).lower() not in ("y", "yes"):
            return False
        receipt = selection.tell({item_id: typed}, by=by, outliers=True)
    for note in receipt.notes:
        warn(note)
    return True
