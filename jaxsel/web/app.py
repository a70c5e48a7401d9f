"""The page's addresses."""

import inspect
import mimetypes
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from jaxsel.errors import InputError
from jaxsel.kinds.registry import KINDS
from jaxsel.live.history.database import DamagedError
from jaxsel.report.selection import markdown
from jaxsel.report.selection.export import write_answers, write_labels
from jaxsel.web.address import Link, fingerprint
from jaxsel.web.guard import Guard
from jaxsel.web.items import Items
from jaxsel.web.labeller_calls import LabellerCalls, Reply
from jaxsel.web.owner_calls import OwnerCalls
from jaxsel.web.worker import Worker


def build(worker: Worker, link: Link, instructions: str | None = None) -> ASGIApp:
    selection, own = worker.selection, fingerprint(worker.selection.path)
    items = Items(selection.media_folder, KINDS[selection.settings.metric].outputs_shown)
    calls = {
        name: method
        for side in (LabellerCalls(worker, items, instructions), OwnerCalls(worker, items))
        for name, method in inspect.getmembers(side, inspect.ismethod)
        if not name.startswith("_")
    }

    async def call(request: Request) -> Response:
        if not (method := calls.get(request.path_params["name"])):
            raise HTTPException(404)
        if request.headers.get("jaxsel-selection") not in (None, "", own):
            raise HTTPException(409, "Another selection is now served at this address.")
        try:
            arguments = _checked(method, await request.json())
        except (TypeError, ValueError) as error:
            raise HTTPException(400, f"This call is malformed: {error}.") from error
        try:
            return JSONResponse(await run_in_threadpool(method, **arguments))
        except DamagedError as error:
            return _unavailable(request, error)
        except InputError as error:  # a mistake of the user's, and no failure of the request
            return JSONResponse({"refusal": str(error)})

    def media(request: Request) -> Response:
        return items.file(request.path_params["key"])

    def report(request: Request) -> Response:
        from jaxsel.report.selection.page import render  # its imports would delay the start

        return _download("report.html", render(selection.path, for_browser=True).encode())

    def labels(request: Request) -> Response:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, Path(request.url.path).name)
            (write_answers if path.stem == "answers" else write_labels)(selection, path)
            return _download(path.name, path.read_bytes())

    mimetypes.add_type("text/javascript", ".js")  # Windows may call it text/plain
    routes = [
        Route("/api/{name}", call, methods=["POST"]),
        Route("/media/{key}", media),
        Route("/report.html", report),
        Route("/labels.csv", labels),
        Route("/labels.xlsx", labels),
        Route("/answers.csv", labels),
        Route("/markdown.css", lambda _: FileResponse(Path(markdown.__file__).with_suffix(".css"))),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    app = Starlette(
        routes=[Mount(link.path, routes=routes)],
        exception_handlers={OSError: _unavailable, InputError: _unavailable},
    )
    return Guard(app, link)


def _checked(method: Callable[..., Reply], arguments: Any) -> dict[str, Any]:
    signature = inspect.signature(method)
    for name, value in signature.bind(**arguments).arguments.items():
        if not isinstance(value, signature.parameters[name].annotation):
            raise TypeError(f"{name} has the wrong type")
    return arguments


def _download(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=mimetypes.guess_type(name)[0])


def _unavailable(request: Request, error: Exception) -> Response:
    """As on a full disk. The browser keeps its answer, and tries again."""
    return PlainTextResponse(f"The server cannot use the selection: {error}", 503)
