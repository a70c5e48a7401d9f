"""`jaxsel serve`: the labelling page."""

from pathlib import Path
from typing import Annotated

from typer import Option

from jaxsel.cli import options
from jaxsel.console import warn
from jaxsel.errors import InputError


def serve(
    path: options.Store,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on. 0 finds a free one.")
    ] = 0,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback gets a secret link.")
    ] = "127.0.0.1",
    instructions: Annotated[
        Path | None, Option(help="A text file for the labellers, if not the description.")
    ] = None,
    overlap: Annotated[
        float, Option(help="The share of the items that a second labeller answers too.")
    ] = 0.1,
    allow_host: Annotated[
        list[str] | None,
        Option(help="A name under which a proxy shows the page. It then gets a secret link."),
    ] = None,
    score: options.Score = None,
    from_outputs: Annotated[
        bool,
        Option(
            "--from-outputs",
            help="Let people start a reference from a model's output, which favours that model.",
        ),
    ] = False,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
) -> None:
    """Label in a browser, alone or with others, and watch the verdict form."""
    import threading
    import webbrowser

    from jaxsel.live.answers.queue import WorkQueue
    from jaxsel.live.selection import Selection
    from jaxsel.web import address, server

    selection = Selection(path, score=options.own_score(score))
    queue = WorkQueue(selection, overlap, from_outputs)
    try:
        text = instructions.read_text("utf-8-sig") if instructions else None
    except UnicodeError as error:
        raise InputError(f"{instructions}: it is not UTF-8 text.") from error
    listener, link = address.listen(path, host, port, allow_host or ())
    print(link.url, flush=True)
    if link.secret:
        warn("Anyone with this link can label and see everything. The traffic is not encrypted.")
    for name in link.allowed_hosts:
        warn(f"Through {name}, add {link.path} to the address that leads to port {link.port}.")
    warn("Each answer is stored at once. Ctrl-C stops the server.")
    if not no_browser:  # in a thread, as a browser in the terminal would never return
        threading.Thread(target=webbrowser.open, args=[link.url], daemon=True).start()
    server.run(selection, queue, listener, link, text)
