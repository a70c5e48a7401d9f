"""Small simulated selections. Each comes with the true answer for an id on the page."""

import struct
import wave
import zlib

import numpy as np

import jaxsel
from tests.helpers import WORDS, simulated_arrays, write_rows

HOSTILE = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
SVG = '<svg xmlns="http://www.w3.org/2000/svg"><script>document.title="run"</script></svg>'


def write_png(path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"\0\x20\x80\xe0"))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))


def write_wav(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(bytes(4000))


def classes(folder, items=60, names=WORDS, details=None, **options):
    arrays = simulated_arrays(items=items, classes=len(names)) | {"class_names": np.array(names)}
    truth = {str(item): names[label] for item, label in enumerate(arrays.pop("labels"))}
    records = [{"item_id": item, **(details or {"text": HOSTILE})} for item in truth]
    table = write_rows(folder / "items.csv", records)
    return jaxsel.Selection.start(arrays, folder / "pick.jaxsel", items=table, **options), truth


def numbers(folder, items=60, **options):
    rng = np.random.default_rng(0)
    truth = rng.uniform(50, 90, items).round(1)
    arrays = {"predictions": truth[:, None] + rng.normal(size=(items, 3)) * [1, 4, 6]}
    arrays |= {"source": "simulated", "model_names": np.array(["close", "fair", "far"])}
    selection = jaxsel.Selection.start(arrays, folder / "pick.jaxsel", metric="mae", **options)
    return selection, {str(item): f"{number:g}" for item, number in enumerate(truth)}


def grades(folder, items=40, **options):
    """An output's text ends with the grade that it deserves."""
    rng, qualities = np.random.default_rng(0), {"strong": 0.9, "weak": 0.3, "poor": 0.15}
    records = [
        {"item_id": f"q{item}", "model": model, "output": f"Reply {number} is worth {grade}"}
        for item in range(items)
        for number, (model, quality) in enumerate(qualities.items())
        for grade in [1 + rng.binomial(4, quality)]
    ]
    table = write_rows(folder / "outputs.csv", records)
    return jaxsel.Selection.start(table, folder / "pick.jaxsel", grade=(1, 5), **options)
