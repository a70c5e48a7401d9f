"""Collections that `data fetch` builds. The small sources are made up, in the real ones' forms."""

import dataclasses
import io
import json
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import jaxsel
from jaxsel.data import download
from jaxsel.data.catalogue import BUILT, built_path
from jaxsel.data.recipes import RECIPES
from tests.conftest import REAL_DATA
from tests.data.loopback import serving
from tests.helpers import command


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("file", text)
    return content.getvalue()


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def answers(*rows):
    keys = ("question_id", "question", "options", "answer", "pred")
    return zipped(json.dumps([dict(zip(keys, row, strict=True)) for row in rows]))


def leaderboard(*runs):
    results = [{"name": "no details", "resolved": 50.0}]
    for name, percent, tasks in runs:
        details = {task: {"resolved": done, "cost": cost} for task, done, cost in tasks}
        results.append({"name": name, "resolved": percent, "per_instance_details": details})
    boards = [{"name": "Lite", "results": []}, {"name": "bash-only", "results": results}]
    return json.dumps({"leaderboards": boards})


def predicted(predictions, labels, dtype, models=("a", "b")):
    return {
        "predictions": np.array(predictions, dtype),
        "labels": np.array(labels, dtype),
        "model_names": np.array(models),
    }


def scored(*models):
    probabilities = np.float32([[[0.75, 0.25], [0.5, 0.5]], [[0, 1], [0.25, 0.75]]])
    return predicted([[0, 0], [1, 1]], [0, 1], np.int16, models) | {"probabilities": probabilities}


def graded(scores, scale):
    names = np.array(["a", "b"])
    return {"scores": np.float32(scores), "scale": np.float32(scale), "model_names": names}


# For each collection, its source files and the arrays that they should give.
CASES = {
    "cifar10_30": (
        {"a": "[0, 1, 2]", "b": "[0.0, 2.0, 2.0]", "labels": npy([[0], [1], [1]])},
        predicted([[0, 0], [1, 2], [2, 2]], [0, 1, 1], np.int8),
    ),
    "imagenet_v2_27": (
        {
            "results": "Item,Answer_a,Answer_b,True Label\n"
            "517\\x.jpeg,crane,crane bird,crane\n"
            "134\\y.jpeg,crane bird,owl,crane\n"
            "24\\z.jpeg,owl,crane,owl\n"
        },
        predicted([[517, 134], [134, 24], [24, 517]], [517, 134, 24], np.int16),
    ),
    "mmlu_pro": (
        {  # Questions 3 to 5 were corrected between the runs, and only one model got 6.
            "a": answers(
                (10, "?", "pq", "B", "B"),
                (2, "?", "pq", "A", None),
                *((number, "?", "pq", "A", "A") for number in (3, 4, 5, 6)),
            ),
            "b": answers(
                (2, "?", "pq", "A", "A"),
                (3, "?", "pq", "B", "A"),
                (4, "?", "pr", "A", "A"),
                (5, "!", "pq", "A", "A"),
                (10, "?", "pq", "B", "A"),
            ),
        },
        predicted([[-1, 0], [1, 0]], [0, 1], np.int8),
    ),
    "bank_marketing": (
        {"scores": ",age,y,score_a,score_b\n7,old,0,0.25,0.5\n3,young,1,1.0,0.75\n"},
        scored("a", "b"),
    ),
    "defects_openstack": (
        {"a/openstack_WP": "0\t0.25\n1\t1.0\n", "a/openstack_CP": "0\t0.5\n1\t0.75\n"},
        scored("a_WP", "a_CP"),
    ),
    "match_amazon_google": (
        {"a": "prob,label\n0.25,0\n1,1\n", "SVM": "left,label,score\nx,0.0,0.5\ny,1.0,0.75\n"},
        scored("a", "SVM"),
    ),
    "bandgap": (
        {
            "a": zipped("id,prediction\nm1,1.5\nm2,0.25\n"),
            "b": zipped("id,target,prediction\nm2,0.5,-0.5\nm1,2.5,3\n"),
            "labels": zipped(json.dumps({"train": {"m0": 9}, "test": {"m2": 0.5, "m1": 2.5}})),
        },
        predicted([[0.25, -0.5], [1.5, 3]], [0.5, 2.5], np.float32),
    ),
    "swebench_verified": (
        {
            "leaderboards": leaderboard(
                ("b", 50.0, [("t2", False, 4), ("t1", True, 3)]),
                ("details of another run", 50.0, [("t1", False, 1), ("t2", False, 1)]),
                ("a", 100.0, [("t1", True, 1), ("t2", True, 2)]),
            )
        },
        graded([[1, 1], [1, 0]], [0, 1]) | {"costs": np.float32([[1, 3], [2, 4]])},
    ),
    "mqm20_zhen": (
        {"scores": "system score seg_id\nb -1 10\nb -2 9\nHuman-A.0 -3 9\na -4 9\na -5.5 10\n"},
        graded([[-4, -2], [-5.5, -1]], [-25, -0.0]),
    ),
}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves a collection's small sources on loopback, in place of its own. Returns the URL."""

    def publish(name):
        files, expected = CASES[name]
        blobs = {}
        for file, content in files.items():
            path = tmp_path / "served" / f"{file}.part"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            blobs[file] = download.blob_id(path.read_bytes())
        pins = {"sources": {"served/{}.part": blobs}, "digest": download.digest(expected)}
        monkeypatch.setitem(BUILT, name, dataclasses.replace(BUILT[name], **pins))
        return url

    with serving(tmp_path) as url:
        yield publish


def assert_holds(path, expected):
    with np.load(path) as stored:
        assert sorted(stored) == sorted(expected)
        for key in stored:
            np.testing.assert_array_equal(stored[key], expected[key], strict=True, err_msg=key)


def real_copy(name):
    if not (path := REAL_DATA / BUILT[name].folder / f"{name}.npz").exists():
        pytest.skip(f"needs the real {name} in $JAXSEL_DATA")
    with np.load(path) as stored:
        return dict(stored)


@pytest.mark.parametrize("name", sorted({*BUILT, *RECIPES}))
def test_a_collection_is_built_and_loads_by_name(name, publish):
    with pytest.raises(jaxsel.InputError, match=f"jaxsel data fetch {name}"):
        jaxsel.load(name)
    printed = command("data", "fetch", name, "--server", publish(name))
    assert BUILT[name].credit in printed and BUILT[name].licence in printed
    expected = CASES[name][1]
    assert_holds(built_path(name), expected)
    assert jaxsel.load(name).model_names == tuple(expected["model_names"])


def test_the_list_shows_what_is_here_with_its_licence(publish, tmp_path):
    url = publish("swebench_verified")
    assert re.search(r"swebench_verified .* no\b", command("data", "list"))
    path = download.fetch("swebench_verified", url)
    listed = command("data", "list")
    assert re.search(r"swebench_verified .* yes\b", listed) and "BY-NC" in listed
    (tmp_path / "served/leaderboards.part").unlink()
    assert download.fetch("swebench_verified", url) == path


@pytest.mark.parametrize("message", ["checksum differs", "404", "Nothing was stored"])
def test_a_failed_build_leaves_nothing(message, publish, tmp_path, data_folder):
    url, served = publish("bandgap"), tmp_path / "served/b.part"
    if message == "checksum differs":
        served.write_bytes(zipped("id,prediction\nm1,0\nm2,0\n"))
    elif message == "404":
        served.unlink()
    else:
        BUILT["bandgap"] = dataclasses.replace(BUILT["bandgap"], digest="another")
    assert message in command("data", "fetch", "bandgap", "--server", url, status=2)
    assert not data_folder.exists()


@pytest.mark.parametrize("place", ["regression/bandgap.npz", "bandgap.npz", "bandgap/mine.npz"])
@pytest.mark.parametrize("labels", [[1.0], [{"pickled"}]])
def test_a_users_own_collection_is_neither_replaced_nor_hidden(place, labels, publish, data_folder):
    (own := data_folder / place).parent.mkdir(parents=True)
    np.savez(own, labels=labels)
    before = own.read_bytes()
    with pytest.raises(jaxsel.InputError, match="Move it away"):
        download.fetch("bandgap", publish("bandgap"))
    assert [path.read_bytes() for path in data_folder.rglob("*.npz")] == [before]


@pytest.mark.parametrize("name", BUILT)
def test_the_pinned_digest_is_that_of_the_real_copy(name):
    copy = real_copy(name)
    assert download.digest(copy) == BUILT[name].digest
    copy["model_names"] = copy["model_names"][::-1]
    assert download.digest(copy) != BUILT[name].digest


@pytest.mark.slow
@pytest.mark.skipif("JAXSEL_SOURCES" not in os.environ, reason="needs $JAXSEL_SOURCES")
@pytest.mark.parametrize("name", BUILT)
def test_the_real_sources_give_the_real_copy(name):
    copy = real_copy(name)
    with serving(Path(os.environ["JAXSEL_SOURCES"])) as url:
        assert_holds(download.fetch(name, url), copy)
