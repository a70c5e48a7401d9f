"""A server on loopback that speaks OpenAI's chat API, and is as slow and moody as one wants."""

import asyncio
import contextlib
import dataclasses
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route


@dataclasses.dataclass
class ChatMock:
    reply: Callable[[str], str] = str  # from the prompt
    latency: float = 0.2
    refused: float = 0  # the share of requests that get status 429
    hanging: float = 0  # the share that get no answer for a minute
    arrivals: list[float] = dataclasses.field(default_factory=list)
    answered: list[str] = dataclasses.field(default_factory=list)  # the prompts

    @contextlib.contextmanager
    def serving(self, port: int = 0) -> Iterator[str]:
        """Yields the client's `base_url`."""
        self._rng = random.Random(0)
        app = Starlette(routes=[Route("/v1/chat/completions", self._complete, methods=["POST"])])
        config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0)
        server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.should_exit = True
            thread.join()

    async def _complete(self, request: Request) -> JSONResponse:
        self.arrivals.append(time.monotonic())
        prompt, lot = (await request.json())["messages"][-1]["content"], self._rng.random()
        if lot < self.refused:
            return JSONResponse({"error": {"message": "Rate limit reached."}}, 429)
        await asyncio.sleep(60 if lot < self.refused + self.hanging else self.latency)
        text = self.reply(prompt)
        self.answered.append(prompt)
        message = {"role": "assistant", "content": text}
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": len(text.split())}
        usage["total_tokens"] = sum(usage.values())
        return JSONResponse({"choices": [{"index": 0, "message": message}], "usage": usage})
