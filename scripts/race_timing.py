"""Times a race's calls against a mock on loopback: `python -m scripts.race_timing`.

The mock takes 200 ms, refuses some requests with status 429 and never answers others. Beside the
race, plain asyncio makes as many calls with the same client, timeout and retries, and stores none.
"""

import asyncio
import multiprocessing
import random
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import httpx
import openai
import tenacity

import jaxsel
from experiments.chat_mock import ChatMock

WORKERS, CALLS, TIMEOUT = 64, 3000, 1.0
LATENCY, REFUSED, HANGING = 0.2, 0.05, 0.01
MEAN_BACK_OFF = 0.25


class Client:
    """It notes when each call begins."""

    def __init__(self, url: str, is_openai: bool) -> None:
        self._url, self.starts = url, list[float]()
        self._openai = is_openai and openai.AsyncOpenAI(base_url=url, api_key="-", max_retries=0)

    async def evaluate(self, model: int, item: int) -> float:
        self.starts.append(time.monotonic())
        if self._openai:
            messages = [openai.types.chat.ChatCompletionUserMessageParam(role="user", content="?")]
            await self._openai.chat.completions.create(model="mock", messages=messages)
        else:
            await self._bare_request()
        return random.random()

    async def _bare_request(self) -> None:
        url, body = httpx.URL(self._url), b'{"messages": [{"content": "?"}]}'
        reader, writer = await asyncio.open_connection(url.host, url.port)
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: mock\r\nContent-Length: {len(body)}"
        try:
            writer.write(f"{head}\r\n\r\n".encode() + body)
            if b"429" in await reader.readline():
                raise ConnectionRefusedError
        finally:
            writer.close()

    @property
    def attempts_a_second(self) -> float:
        """Without the last few, which find no other call to run beside."""
        return (CALLS - WORKERS) / (self.starts[CALLS - 1] - self.starts[0])


RETRIED = openai.RateLimitError, ConnectionRefusedError, TimeoutError


def raced(client: Client) -> float:
    with tempfile.TemporaryDirectory() as folder:
        jaxsel.race(
            client.evaluate,
            range(12),
            range(2000),
            Path(folder, "race"),
            tolerance=0,
            confidence=0.9999,
            budget=CALLS,
            workers=WORKERS,
            timeout=TIMEOUT,
            retry_on=RETRIED,
            progress=False,
        )
    return client.attempts_a_second


async def plain(client: Client) -> float:
    wait = tenacity.wait_random_exponential(multiplier=0.5, max=30)

    @tenacity.retry(retry=tenacity.retry_if_exception_type(RETRIED), wait=wait)
    async def call() -> None:
        await asyncio.wait_for(client.evaluate(0, 0), TIMEOUT)

    async def work() -> None:
        for _ in left:
            await call()

    left = iter(range(CALLS))
    await asyncio.gather(*(work() for _ in range(WORKERS)))
    return client.attempts_a_second


def _serve(pipe: Connection) -> None:
    with ChatMock(latency=LATENCY, refused=REFUSED, hanging=HANGING).serving() as url:
        pipe.send(url)
        pipe.recv()


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=_serve, args=[theirs], daemon=True).start()
    url, failing = ours.recv(), REFUSED + HANGING
    seconds = (1 - failing) * LATENCY + HANGING * TIMEOUT + failing * MEAN_BACK_OFF
    ideal = WORKERS / seconds
    print(f"The ideal is {ideal:.0f} attempts a second.")
    for name, is_openai in {"a bare socket": False, "the openai client": True}.items():
        rates = raced(Client(url, is_openai)), asyncio.run(plain(Client(url, is_openai)))
        print(
            f"Through {name}: a race {rates[0] / ideal:.0%}, plain asyncio {rates[1] / ideal:.0%}"
        )


if __name__ == "__main__":
    main()
