"""Sends a batch through a real Label Studio on loopback, and takes in each of its exports.

python3 -m venv studio && studio/bin/pip install label-studio
scripts/py scripts/label_studio_round_trip.py studio/bin/label-studio
"""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import jaxsel
from jaxsel.formats.exchange.batches import write_batch

_OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}
_CLASSES = np.array(["cat", "01", "R&D <new>"])
_NUMBERS = np.array([0, -1.5, 2.25])

Api = Callable[..., bytes]


@contextlib.contextmanager
def label_studio(program: str, folder: Path) -> Iterator[Api]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex(20)

    def api(path: str, body: Any = None) -> bytes:
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{port}/api/{path}", data, headers)
        with urllib.request.urlopen(request) as response:
            return response.read()

    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", f"--port={port}"]
    command += ["--username=test@example.com", f"--password={token}", f"--user-token={token}"]
    command += ["--enable-legacy-api-token"]
    environment = os.environ | _OFFLINE | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(ConnectionError), socket.socket() as client:
                    client.connect(("127.0.0.1", port))
                    break
                time.sleep(1)
            yield api
        finally:
            server.terminate()


def annotate(api: Api, project: int, values: np.ndarray) -> dict[str, str]:
    """Skips a task, disputes one and leaves one open. Returns the labels of the others."""
    _, skipped, disputed, *others = json.loads(api(f"tasks?project={project}"))["tasks"]

    def answer(task: dict[str, Any], label: str | float) -> None:
        kind, value = ("choices", [label]) if isinstance(label, str) else ("number", label)
        result = {"from_name": "label", "to_name": "text", "type": kind, "value": {kind: value}}
        api(f"tasks/{task['id']}/annotations", {"result": [result]})

    api(f"tasks/{skipped['id']}/annotations", {"result": [], "was_cancelled": True})
    for label in values[:2].tolist():
        answer(disputed, label)
    labels = np.resize(values, len(others)).tolist()
    for task, label in zip(others, labels, strict=True):
        answer(task, label)
    return {
        task["data"]["item_id"]: str(label).removesuffix(".0")
        for task, label in zip(others, labels, strict=True)
    }


def round_trip(api: Api, folder: Path, values: np.ndarray, metric: str) -> None:
    folder.mkdir()
    ids = [f"{number:03}" for number in range(40)]
    (folder / "texts.csv").write_text("id,text\n" + "".join(f"{i},=café {i}\n" for i in ids))
    simulated = values[np.random.default_rng(0).integers(3, size=(40, 4))]
    arrays = {"predictions": simulated, "item_ids": ids, "source": "simulated"}
    selection = jaxsel.Selection.start(
        arrays, folder / "pick", items=folder / "texts.csv", metric=metric
    )
    write_batch(folder / "batch.json", selection.ask(12), selection.classes)

    config = {"title": "Round trip", "label_config": (folder / "batch.xml").read_text()}
    project = json.loads(api("projects", config))["id"]
    api(f"projects/{project}/import", json.loads((folder / "batch.json").read_text()))
    expected = annotate(api, project, values)
    for kind, name in {"JSON": "full.json", "JSON_MIN": "min.json", "CSV": "table.csv"}.items():
        (folder / name).write_bytes(api(f"projects/{project}/export?exportType={kind}"))
        copy = jaxsel.Selection(shutil.copy(selection.path, folder / kind))
        receipt, again = copy.tell(folder / name), copy.tell(folder / name)
        if copy.labels() != expected or len(receipt.disputed) != 1 or again.stored:
            sys.exit(f"{kind}: expected {expected}, but got {copy.labels()} and {receipt}")
        print(
            f"{metric}, {kind}: {len(expected)} labels, 1 disputed, {len(receipt.skipped)} skipped"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, label_studio(sys.argv[1], Path(scratch)) as api:
        round_trip(api, Path(scratch) / "classes", _CLASSES, "accuracy")
        round_trip(api, Path(scratch) / "numbers", _NUMBERS, "mae")
