"""How the benchmark times the labelling page, in Chromium."""

import contextlib
import dataclasses
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from playwright.sync_api import Page, sync_playwright

from experiments.served import Server, crowd
from jaxsel.data.collection import Collection
from jaxsel.live.selection import Selection

_ITEM = "#item:not([data-ticket=''])[data-ticket]"
# From the key to the frame that shows another item, by the browser's own clock.
_PRESS = """async (key) => {
  const item = document.querySelector("#item"), old = item.dataset.ticket;
  const box = document.querySelector("#answers textarea");
  if (box) [box.value, key] = [key, "Enter"];
  const started = performance.now();
  (box ?? document.body).dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  do await new Promise(requestAnimationFrame);
  while (["", old].includes(item.dataset.ticket));
  return performance.now() - started;
}"""


def latency(data: Collection, pace: float, answers: int) -> Iterator[str]:
    """A simulated labeller takes `pace` seconds over each item, after 2,000 earlier labels."""
    with _selection(data) as (selection, truth), _browser() as page:
        for _ in range(4):
            selection.tell({q.item_id: truth[q.item_id] for q in selection.ask(500)})
        for state, count in (("cold", 3), ("warm", answers)):
            # A fresh copy, so that the second start finds no items in stock from the first.
            copy = Path(shutil.copy(selection.path, selection.path.with_stem(state)))
            with _showing(page, copy) as seconds:
                yield f"the first item, {state}: {seconds:.1f} s"
                waits = [_answer(page, truth, pace) for _ in range(count)]
        yield _summary(waits, pace)


def typing_latency(store: Path, truth: dict[str, str], pace: float, answers: int) -> str:
    with _browser() as page, _showing(page, store):
        return _summary([_answer(page, truth, pace) for _ in range(answers)], pace)


def _summary(waits: list[float], pace: float) -> str:
    median, most = np.percentile(waits, [50, 95])
    return (
        f"the next item, over {len(waits)} answers of {pace:g} s each: median {median:.0f} ms, "
        f"95th percentile {most:.0f} ms, longest {max(waits):.0f} ms"
    )


def seconds_to_first_item(store: Path, tree: str | None) -> float:
    with _browser() as page, _showing(page, store, tree) as seconds:
        return seconds


def kills(data: Collection) -> str:
    with _selection(data) as (selection, truth):
        return str(crowd(selection.path, truth, people=10, each=200, kills=10))


@contextlib.contextmanager
def _browser() -> Iterator[Page]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(300_000)
        page.add_init_script("localStorage.setItem('name', 'simulated')")
        yield page


@contextlib.contextmanager
def _showing(page: Page, store: Path, tree: str | None = None) -> Iterator[float]:
    """Serves a selection with the cache beside it, and yields the seconds to its first item."""
    cache, started = {"JAX_COMPILATION_CACHE_DIR": str(store.parent)}, time.perf_counter()
    with mock.patch.dict(os.environ, cache), Server(store, tree=tree) as server:
        page.goto(server.url)
        page.wait_for_selector(_ITEM)
        yield time.perf_counter() - started


def _answer(page: Page, truth: dict[str, str], pace: float) -> float:
    time.sleep(pace)
    return page.evaluate(_PRESS, truth[page.get_attribute("#item", "data-id") or ""])


@contextlib.contextmanager
def _selection(data: Collection) -> Iterator[tuple[Selection, dict[str, str]]]:
    truth = dict(
        zip(data.ids.tolist(), np.array(data.class_names)[data.labels].tolist(), strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        unlabelled = dataclasses.replace(data, labels=None)
        yield Selection.start(unlabelled, Path(folder, "pick.jaxsel")), truth
