"""Runs the page until Ctrl-C."""

import contextlib
import socket
import sys

import uvicorn

from jaxsel.live.answers.queue import WorkQueue
from jaxsel.live.selection import Selection
from jaxsel.web.address import Link
from jaxsel.web.app import build
from jaxsel.web.worker import Worker


def run(
    selection: Selection,
    queue: WorkQueue,
    listener: socket.socket,
    link: Link,
    instructions: str | None,
) -> None:
    # A request gives up the interpreter at each query, and by default the worker would then keep
    # it for 5 ms.
    sys.setswitchinterval(0.0005)
    with contextlib.suppress(KeyboardInterrupt), Worker(selection, queue) as worker:
        app = build(worker, link, instructions)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])
