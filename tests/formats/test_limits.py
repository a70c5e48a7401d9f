"""An input past a limit is refused before its data is read."""

import gzip
import zipfile

import duckdb
import numpy as np
import pytest

import jaxsel
from jaxsel.formats.hints import Hints
from jaxsel.formats.limits import Limits
from jaxsel.formats.sources import read
from jaxsel.formats.tables.files import write_workbook
from tests.helpers import command

SMALL = Limits(items=100, models=4, predictions=300)


def test_the_header_of_an_npz_is_enough(tmp_path):
    path = tmp_path / "huge.npz"
    header = {"descr": "<i8", "fortran_order": False, "shape": (1_000_000, 300)}
    with zipfile.ZipFile(path, "w") as archive, archive.open("predictions.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    message = "up to 100,000,000 predictions"
    assert message in command("inspect", path, status=2)
    assert message in command("start", path, "--into", tmp_path / "a.jaxsel", status=2)
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.Selection.start(path, tmp_path / "a.jaxsel")
    with pytest.raises(jaxsel.InputError, match="too short for its shape"):
        jaxsel.load(path)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".xlsx", ".parquet", ""])
@pytest.mark.parametrize(
    ("shape", "message"),
    [((101, 2), "100 items"), ((9, 5), "4 models"), ((80, 4), "300 predictions")],
)
def test_every_form_is_refused_unread(tmp_path, suffix, shape, message):
    """The predictions are no classes, which a reader would report if it got that far."""
    items, models = shape
    rows = [[f"m{model}" for model in range(models)], *[[""] * (models - 1) + ["??"]] * items]
    text, path = "".join(",".join(row) + "\n" for row in rows), tmp_path / f"big{suffix}"
    (tmp_path / "big.csv").write_text(text)
    if suffix == ".csv.gz":
        path.write_bytes(gzip.compress(text.encode()))
    elif suffix == ".xlsx":
        write_workbook(path, rows, ["??"])
    elif suffix == ".parquet":
        duckdb.read_csv(str(tmp_path / "big.csv"), header=True).write_parquet(str(path))
    elif not suffix:
        path.mkdir()
        np.save(path / "predictions.npy", np.full(shape, 0.5))
    with pytest.raises(jaxsel.InputError, match=f"up to {message}"):
        read(path, limits=SMALL)


def test_empty_rows_and_line_breaks_in_texts_are_no_items(write):
    rows = "".join(
        f'{item},"one\ntwo, and more\nthree",0,1,{item % 2}\n,,,,\n' for item in range(100)
    )
    collection = read(write("a.csv", f"A title\nid,text,a,b,c\n{rows}"), limits=SMALL)
    assert collection.predictions.shape == (100, 3)


def test_only_picked_models_count_and_simulations_have_no_limit(tmp_path):
    np.savez(tmp_path / "wide.npz", predictions=np.eye(2, 2001, dtype=int))
    assert jaxsel.load(tmp_path / "wide.npz").num_models == 2001
    picked = read(tmp_path / "wide.npz", hints=Hints(models=["model_1"]), limits=SMALL)
    assert picked.predictions.tolist() == [[0], [1]]


def test_too_many_files_are_refused_unopened(write, tmp_path):
    for model in range(5):
        write(f"runs/{model}.csv", "")
    with pytest.raises(jaxsel.InputError, match="up to 4 models"):
        read(tmp_path / "runs", limits=SMALL)


@pytest.mark.parametrize(
    "header", ["item_id,model,output", "item_id,prompt,a,a_score,b,b_score", "item_id,output"]
)
def test_graded_tables_are_refused_unread(write, header):
    """One row has no id, which a reader would report if it got that far."""
    limits, rows = Limits(outputs=100), 50 if "prompt" in header else 100
    row = ",".join(["0.5"] * len(header.split(","))) + "\n"

    def refusal(count):
        text = f"{header}\n{row.removeprefix('0.5')}{row * (count - 1)}"
        with pytest.raises(jaxsel.InputError) as refused:
            read(write("a.csv", text), hints=Hints(grade=(0, 1)), limits=limits)
        return str(refused.value)

    assert "up to 100 outputs" in refusal(rows + 1)
    assert "up to" not in refusal(rows)


@pytest.mark.parametrize(
    ("key", "shape", "options", "message"),
    [
        ("scores", (1_000_000, 3), {"grade": (0, 1)}, "2,000,000 outputs"),
        ("probabilities", (50_000, 3, 1000), {"metric": "log_loss"}, "100,000,000 probabilities"),
    ],
)
def test_too_many_grades_or_probabilities_show_in_a_header(tmp_path, key, shape, options, message):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w") as archive,
        archive.open(f"{key}.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
    for source in (tmp_path / "a.npz", {key: np.broadcast_to(np.inf, shape)}):
        with pytest.raises(jaxsel.InputError, match=f"up to {message}"):
            jaxsel.Selection.start(source, tmp_path / "a.jaxsel", **options)
