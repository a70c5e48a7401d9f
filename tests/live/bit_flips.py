"""Changes single bits of simulated selections, and sees what a user then gets."""

import collections
import contextlib
from pathlib import Path

import numpy as np

import jaxsel
from jaxsel.live.history import salvage
from tests.helpers import WORDS


def selections(folder):
    """One of labels and one of grades, each with people, corrections and a changed pool."""
    rng, ids = np.random.default_rng(0), [f"{item:03}" for item in range(120)]
    names = {"model_names": list("abc"), "item_ids": ids, "source": "simulated"}
    chances = rng.dirichlet([1] * 4, (120, 3)).astype(np.float32)
    texts = np.char.add("output ", rng.integers(3, size=(120, 3)).astype(str))
    sources = {
        "labels": (names | {"probabilities": chances, "class_names": WORDS}, WORDS),
        "grades": (names | {"outputs": texts, "scale": (1, 4)}, list("1234")),
    }
    for name, (arrays, answers) in sources.items():
        selection = jaxsel.Selection.start(arrays, Path(folder, f"{name}.jaxsel"))
        for by, dropped in ((None, "000"), ("Ann", "001")):
            told = {question.item_id: rng.choice(answers) for question in selection.ask(30)}
            selection.tell(told, by=by)
            selection.drop(items=[dropped])
        selection.confirm()
        selection.tell(dict.fromkeys(list(selection.labels())[:5], answers[0]), replace=True)
        selection.ask(5)
        selection.status()
        yield selection.path


def outcomes(path, count, seed=0):
    """How often a flip was harmless or reported. Any other outcome raises."""
    whole, rng, copy = path.read_bytes(), np.random.default_rng(seed), path.with_name("flipped")
    copy.write_bytes(whole)
    answers = set(salvage.salvage(copy).rows)
    right, tally = list(_as_used(copy)), collections.Counter()
    # Half of the flips go where there is content, as much of a small file is empty.
    filled = np.flatnonzero(np.frombuffer(whole, np.uint8))
    for place in np.r_[rng.choice(filled, count // 2), rng.integers(len(whole), size=count // 2)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        copy.write_bytes(damaged)
        left = None
        with contextlib.suppress(jaxsel.InputError, OSError):
            left = salvage.salvage(copy)
            assert left.caveats or set(left.rows) == answers, place
        try:
            for found, expected in zip(_as_used(copy), right, strict=True):
                assert found == expected, place
            tally["harmless"] += 1
        except (jaxsel.InputError, OSError) as error:  # which a command prints without a traceback
            says_what_is_left = "--salvage" in str(error) or "No answer can be" in str(error)
            assert says_what_is_left or place < 100, (place, error)  # SQLite's header
            tally["reported"] += 1
            tally["answers exported"] += len(answers & set(left.rows)) if left else 0
            tally["answers at stake"] += len(answers)
    return tally


def _as_used(path):
    """Yields what each step shows, and at last all that a new verdict would rest on."""
    selection = jaxsel.Selection(path)
    yield selection.status()
    yield (labels := selection.labels())
    yield (pending := selection.pending())
    skips = dict.fromkeys([*labels, *(question.item_id for question in pending)])
    yield selection.tell(skips, pass_over=True)
    with selection._file.open() as (stored, ledger):
        yield ledger.settings
        yield [event | {"time": None} for event in stored.history() if event["kind"] != "verdict"]
        pool = stored.whole_collection(ledger.classes)
    arrays = pool.ids, pool.predictions, pool.probabilities, pool.outputs
    yield [np.asarray(array).tolist() for array in arrays]
