"""A selection as its users hold it."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Mapping, Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from jaxsel.core.claim import Scope
from jaxsel.core.settings import Settings
from jaxsel.core.status import Comparison, Status
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, require_count
from jaxsel.formats.arguments import listed
from jaxsel.formats.build.graded import read_scale
from jaxsel.formats.exchange.answers import entries_in
from jaxsel.formats.exchange.batches import Question
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import as_text
from jaxsel.kinds.kind import Words
from jaxsel.kinds.registry import KINDS
from jaxsel.live.answers import aside, requests
from jaxsel.live.answers.conflicts import Names
from jaxsel.live.answers.intake import Receipt, find, row_number_notes, take_in, whole_item
from jaxsel.live.answers.questions import Grade, grades_in, questions
from jaxsel.live.history import store
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.pool import changes, contents, starting
from jaxsel.live.pool.merge import hints_for
from jaxsel.live.verdict import comparison
from jaxsel.live.verdict.latest import with_status
from jaxsel.loader import PathLike, load_within

if TYPE_CHECKING:
    from jaxsel.live.verdict.analysis import Analysis
    from jaxsel.strategies.contract import Strategy

Answers = PathLike | Mapping[Any, Any]
Score = Callable[[str, str], float]


class Selection:
    """The search for the best model on one pool of items, kept in one file.

    `Selection.start` makes the file, and `Selection(path)` opens it. Every method reads the file
    anew and stores what it does at once, so several people or threads can work on one selection.

    Args:
        path: The selection's file.
        strategy: Your own `Strategy`, if the selection was started with one. Only `ask` needs it.
        score: Your own score, if it was started with one. Only `tell` and `add` need it.
    """

    def __init__(
        self, path: PathLike, strategy: "Strategy | None" = None, *, score: Score | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        self._file, self._own_strategy = SelectionFile(self.path, score), strategy
        if strategy is not None and getattr(strategy, "name", None) != self.settings.strategy:
            raise InputError(f"{self.path} needs the Strategy named {self.settings.strategy!r}.")

    def __repr__(self) -> str:
        return f"Selection({str(self.path)!r})"

    @classmethod
    def start(
        cls,
        predictions: Any,
        into: PathLike,
        *,
        items: Any = None,
        labels: Answers | None = None,
        label_column: str | None = None,
        metric: str = "accuracy",
        positive: str | None = None,
        threshold: float | None = None,
        grade: tuple[float, float] | str | None = None,
        costs: Any = None,
        prices: Any = None,
        tolerance: float | None = None,
        confidence: float = 0.95,
        strategy: "str | Strategy | None" = None,
        classes: PathLike | Sequence[str] = (),
        new_classes: bool = False,
        pass_over: bool = False,
        seed: int = 0,
        title: str | None = None,
        description: str | None = None,
        scope: Scope = "pool",
        group_by: str | None = None,
        slice_by: str | None = None,
        judge_column: str | None = None,
        reopen: bool = False,
        prefer: bool = False,
        normalise: bool = True,
        score: Score | None = None,
        scale: tuple[float, float] | str | None = None,
    ) -> Self:
        """Makes a new selection. It never overwrites a file.

        Args:
            predictions: A collection, or anything that `jaxsel.load` takes. Its labels count.
            into: The file to make.
            items: A table or data frame with the items' ids and what labellers should see of them.
            labels: Labels that are already known, as for `tell`.
            label_column: The column of true labels in either file, if it is not label.
            metric: The name of the metric by which a model is best.
            positive: The positive class, for f1, roc_auc and scores. Of 0 and 1, it is 1.
            threshold: The score from which an item is predicted positive, if not 0.5.
            grade: The scale, such as (1, 5), if each output gets a grade of its own.
            costs: For the metric cost, a path or `{true class: {predicted class: cost}}`.
            prices: A path or `{model: price}`, to seek the cheapest model within the tolerance.
            tolerance: Points, or percent of a loss, by which the chosen model may trail the best.
                By default it is 0.5 for accuracy, and 1 for any other metric.
            confidence: The probability with which the chosen model should be within the tolerance.
            strategy: The strategy that picks the items. By default it is bayes_picker, or
                bayes_race for graded outputs.
            classes: Classes that no model predicts, or a file with one on each line.
            new_classes: Accepts labels that no model predicts, as in `tell`.
            pass_over: Leaves out known labels of items that are not in the pool.
            seed: The seed for breaking ties and for random draws.
            title: The title of the report.
            description: A text for the report, which says what the selection is for.
            scope: What the verdict is about: the "pool", or the "population" of items like these.
            group_by: A column of the items that says which belong together, such as a patient's.
            slice_by: A column of the items, such as the language, by which to look for weak spots.
            judge_column: With `grade`, the column of a judge model's scores. They guide the search.
            reopen: If the file was started with the same data and options, opens it as it is now.
            prefer: Asks which of two outputs is better. `labels` may hold an arena's votes.
            normalise: Whether a metric on texts first evens out case and punctuation, in its way.
            score: In the place of a metric, `(output, reference) -> number`. Higher is better.
            scale: The lowest and the highest such number, if not 0 and 1.
        """
        options = {name: value for name, value in locals().items() if name != "cls"}
        path, wishes = Path(options.pop("into")).expanduser(), starting.Wishes(**options)
        notes = starting.start(path, wishes)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        score = score or (predictions.score if isinstance(predictions, Collection) else None)
        selection = cls(path, None if isinstance(strategy, str) else strategy, score=score)
        selection.status(overturn=False)
        return selection

    def ask(
        self, n: int = 1, *, uniform: bool = False, measure: bool = False, review: bool = False
    ) -> list[Question]:
        """Up to `n` items that were never asked for. They are pending until they are answered.

        Args:
            n: The most items to ask for.
            uniform: Samples from all items alike, which measures the models under the metric.
            measure: Samples with unequal chances, which measures the winner more closely.
            review: Asks for a second opinion instead: on disputed items, and then on the labels on
                which the verdict hangs and which the models most doubt.
        """
        require_count("n", n)
        if bool(uniform) + bool(measure) + bool(review) > 1:
            raise InputError("measure, uniform and review exclude each other.")
        if review:
            events = requests.reviews(self._file, self.status(overturn=False), n)
        elif measure:
            events = requests.weighted_sample(self._file, self.status(overturn=False), n)
        elif uniform:
            events = requests.uniform_sample(self._file, n)
        else:
            events = requests.picks(self._file, self._own_strategy, n)
        with self._file.open() as (stored, ledger):
            items = ((ledger.item_of[event["ticket"]], event["ticket"]) for event in events)
            return questions(
                stored, ledger, {item: ticket for item, ticket in items if item is not None}
            )

    def pending(self) -> list[Question]:
        """The items that were asked for and have no answer yet, or are out for review."""
        with self._file.open() as (stored, ledger):
            return questions(stored, ledger, ledger.out)

    def tell(
        self,
        answers: Answers,
        *,
        by: str | None = None,
        replace: bool = False,
        new_classes: bool = False,
        label_column: str | None = None,
        outliers: bool = False,
        pass_over: bool = False,
    ) -> Receipt:
        """Stores all of the answers, or none of them and raises InputError.

        Grades are told like labels, under the `item_id` of their question.

        Args:
            answers: A filled-in batch, an export of Label Studio, a data frame like either, or
                `{item id: label}` with None for a skip.
            by: The person who gave them. People's answers are settled by majority. Without a name
                here or in the file, they are the owner's, and stand.
            replace: Lets a label replace an earlier one: with `by`, only that person's own.
            new_classes: Accepts labels that no model predicts, which are otherwise taken for typos.
            label_column: The column, or Label Studio's control, with the labels, if not label.
            outliers: Accepts numbers far from every prediction, which are otherwise held back as
                probably in other units.
            pass_over: Leaves out answers about items that are not in the pool.
        """
        found, origin = entries_in(answers, [label_column] if label_column else self._words.columns)
        with self._file.open(writing=True) as (stored, ledger):
            receipt = take_in(
                stored,
                ledger,
                found,
                origin,
                by=by,
                replace=replace,
                new_classes=new_classes,
                pass_over=pass_over,
                outliers=None if outliers else self._file.outliers(stored),
            )
            if isinstance(answers, str | os.PathLike):
                receipt.notes += row_number_notes(stored, found, origin)
            return receipt

    def undo(self, item_id: str, by: str | None = None) -> None:
        """Takes back all answers about an item, or one person's. The history keeps them."""
        with self._file.open(writing=True) as (stored, ledger):
            item = find(as_text(item_id), stored, ledger)
            if item is None and stored.row_of(as_text(item_id)) is not None:
                raise InputError(f"{whole_item(item_id, ledger)} `export --answers` lists them.")
            name = None if by is None else Names(ledger).of(by)
            if item not in ledger.answers or name not in (None, *ledger.cases[item].votes):
                raise InputError(f"the item {item_id!r} has no answer to undo.")
            if name and ledger.cases[item].rests_on_owner:
                warnings.warn(f"The owner has settled {item_id!r}, and that stands.", stacklevel=2)
            event = {"kind": "retract", "by": name} if name else {"kind": "undo"}
            stored.append([event | {"item": item}])

    def confirm(
        self, model: str | None = None, *, against: str | None = None, each_slice: bool = False
    ) -> None:
        """Switches `ask` to the randomised test of a model, by default the recommended one.

        It ends with the model confirmed or refuted. Any other test is a new attempt, which needs
        more labels than the first. A metric without a valid test raises InputError.

        Args:
            model: The model to test.
            against: Its only rival, such as the model in production. By default all others are.
            each_slice: Tests that it is within the tolerance on every slice of `slice_by`.
        """
        name = self.status(overturn=False).best if model is None else model
        if name == against:
            raise InputError(f"{name} cannot be tested against itself. Name the model to test.")

        def freeze(analysis: "Analysis", ledger: Ledger) -> list[store.Event]:
            event = {"kind": "freeze", "candidate": ledger.settings.model_number(name)}
            if against is not None:
                event["against"] = ledger.settings.model_number(against)
            if each_slice and not ledger.settings.slice_by:
                raise InputError("this selection has no slices. Start one with --slice-by.")
            analysis.require_test(ledger)
            event |= {"each_slice": bool(each_slice), "is_named": model is not None}
            is_under_test = ledger.freeze and ledger.tested == (name, against, bool(each_slice))
            return [] if is_under_test and not ledger.changed_by_review else [event]

        self._file.plan(freeze)

    def compare(self, model: str, other: str) -> Comparison:
        """How much better a model is than another, and the items that it fixed and broke.

        Only the draws of `confirm(model, against=other)` make the interval narrower than counting.
        """
        return comparison.compare(self._file, model, other)

    def add(
        self,
        predictions: Any = None,
        *,
        people: Sequence[str] = (),
        items: Any = None,
        prices: Any = None,
        positive: str | None = None,
        threshold: float | None = None,
    ) -> list[str]:
        """Adds models, items or both, and returns sentences about what that did.

        They are read as the selection's own predictions were, with its threshold and class map.

        Args:
            predictions: A collection, or anything that `jaxsel.load` takes. A new model needs every
                item, and a new item every model. Its labels or scores count.
            people: In the place of predictions, the people whose answers should count again.
            items: A table with what labellers should see of the new items.
            prices: Those of the new models, if the selection has prices.
            positive: The class that the scores are of, if it is not the selection's.
            threshold: That of the new models' scores, if it is not the selection's.
        """
        if people := listed("people", people):
            if predictions is not None:
                raise InputError("add predictions and bring back people in two steps.")
            with self._file.open(writing=True) as (stored, ledger):
                return aside.bring_back(stored, ledger, people)
        if predictions is None:
            raise InputError("give the predictions to add, or the people to bring back.")
        hints = Hints(positive=None if positive is None else as_text(positive), threshold=threshold)
        if not isinstance(predictions, Collection):
            predictions = load_within(contents.LIMITS, predictions, self._hints_for(hints))
        elif positive is not None:
            raise InputError("this collection has its classes already. Give positive to load.")
        predictions = dataclasses.replace(predictions, score=self._file.score)
        with self._file.open(writing=True) as (stored, ledger):
            return changes.add(stored, ledger, predictions, items, prices, threshold)

    def drop(
        self, *, models: Sequence[str] = (), items: Any = (), people: Sequence[str] = ()
    ) -> list[str]:
        """Drops models and items, or sets people's answers aside, and says what that did.

        Args:
            models: Their names.
            items: Their ids, or a file with a column item_id. Their labels come back if they do.
            people: Their names. Other people get their items first, and `add` brings them back.
        """
        with self._file.open(writing=True) as (stored, ledger):
            if people := listed("people", people):
                if listed("models", models) or not isinstance(items, Sized) or len(items):
                    raise InputError("drop people in one step, and models or items in another.")
                return aside.set_aside(stored, ledger, people)
            return changes.drop(stored, ledger, models, items)

    def status(self, *, overturn: bool = True) -> Status:
        """Which model to take, how sure that is, and whether to stop.

        Args:
            overturn: Counts `labels_to_overturn` once it can stop, which takes a dozen forecasts.
        """
        with with_status(self._file, overturn) as (_, _, status):
            return status

    def labels(self) -> dict[str, str]:
        """The label of each item that has one, by id."""
        with self._file.open() as (stored, ledger):
            return {stored.item(item)[0]: label for item, label in sorted(ledger.labels.items())}

    def grades(self) -> list[Grade]:
        """Every graded or skipped output, once for each model that gave it."""
        if not self.scale:
            raise InputError(f"{self.path} has labels, and no graded outputs.")
        with self._file.open() as (stored, ledger):
            return list(grades_in(stored, ledger))

    def _hints_for(self, own: Hints) -> Hints:
        with self._file.open() as (_, ledger):
            return hints_for(ledger.vocabulary, own)

    @property
    def _words(self) -> Words:
        return KINDS[self.settings.metric].words

    @property
    def scale(self) -> tuple[float, float] | None:
        """The lowest and the highest grade, if outputs are graded."""
        return read_scale(scale) if (scale := self.settings.scale) else None

    @property
    def settings(self) -> Settings:
        """What it was started with, and today's models."""
        with self._file.open() as (_, ledger):
            return ledger.settings

    @property
    def media_folder(self) -> Path:
        """Where the items' paths start: beside their table, or else beside the selection."""
        folder = self.settings.media_folder
        return Path(folder) if folder and Path(folder).is_dir() else self.path.resolve().parent

    @property
    def classes(self) -> list[str]:
        """The classes that a label may have. Numbers and grades have none."""
        with self._file.open() as (_, ledger):
            return ledger.classes
