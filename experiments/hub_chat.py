"""Serves flan-t5-small behind OpenAI's chat API: `python -m experiments.hub_chat [PORT]`."""

import sys
import threading

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from experiments.chat_mock import ChatMock

_MODEL = "google/flan-t5-small"


def main(port: str = "8765") -> None:
    tokenizer = AutoTokenizer.from_pretrained(_MODEL)
    network = AutoModelForSeq2SeqLM.from_pretrained(_MODEL)

    def reply(prompt: str) -> str:
        tokens = network.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=6)
        return str(tokenizer.decode(tokens[0], skip_special_tokens=True))

    with ChatMock(reply, refused=0.05).serving(int(port)) as url:
        print(url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
