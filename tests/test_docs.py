"""The examples in the docs run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import jaxsel
from tests.helpers import command, python, rows

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_walk_through(tmp_path):
    printed = " ".join(shell("".join(blocks("README.md", "sh")[1:3]), tmp_path).split())
    (shown,) = blocks("README.md", "text")
    assert re.sub(r"\d+%", "", " ".join(shown.split())) in re.sub(r"\d+%", "", printed)
    assert "Confirmed" in printed
    assert (tmp_path / "demo/report.html").exists()


@pytest.mark.slow
def test_the_python_examples(tmp_path):
    pages = (
        "README.md",
        "docs/guide/experiments.md",
        "docs/guide/selection.md",
        "docs/guide/collections.md",
        "docs/reference/python.md",
    )
    script = "".join(block for page in pages for block in blocks(page, "python"))
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "success.png").exists()


@pytest.mark.slow
def test_adding_a_strategy(tmp_path):
    page = "docs/guide/own-strategy.md"
    strategy, script = blocks(page, "python")
    (tmp_path / "challenger.py").write_text(strategy)
    (tmp_path / "myconf/strategies").mkdir(parents=True)
    (tmp_path / "myconf/strategies/challenger.yaml").write_text(*blocks(page, "yaml"))
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    shell(*blocks(page, "sh"), tmp_path)
    (summary,) = tmp_path.glob("outputs/*/*/summary.csv")
    assert done.stdout.strip() == str([int(row["labels_to_90"]) for row in rows(summary)])


@pytest.mark.slow
def test_the_sweep_for_a_paper(tmp_path, monkeypatch):
    sweep, gather = blocks("docs/guide/comparing.md", "sh")[0].split("\njaxsel ")
    small = "dataset=emotion 'strategies=[model_picker,random]' epsilon=0.4 realisations=4"
    shell(f"{re.sub(r'dataset=[^ ]+|.strategies=[^ ]+', '', sweep)} {small} plots=false", tmp_path)
    monkeypatch.chdir(tmp_path)
    assert "emotion (simulated) &" in command(*gather.split())
    assert [row["realisations"] for row in rows(Path("sweep/gathered_summary.csv"))] == ["8", "8"]
    exec(*blocks("docs/guide/comparing.md", "python"))
    assert Path("panels.pdf").exists()


@pytest.mark.hub
def test_the_afternoon_with_six_prompts(tmp_path, monkeypatch):
    (tmp_path / "parcels.py").write_text(*blocks("docs/guide/prompts.md", "python"))
    serving = [sys.executable, "-m", "experiments.hub_chat", "0"]
    with subprocess.Popen(serving, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("CHAT_URL", server.stdout.readline().strip())
            printed = shell("".join(blocks("docs/guide/prompts.md", "sh")[:4]), tmp_path)
        finally:
            server.kill()
    assert "Take reading\nConfirmed" in printed
    assert all(row["output"] for row in rows(tmp_path / "outputs.csv"))


@pytest.mark.slow
@pytest.mark.parametrize(("page", "best"), [("references", "careful"), ("preferences", "thorough")])
def test_the_example_of_a_kind(tmp_path, page, best):
    done = python("-c", "".join(blocks(f"docs/guide/{page}.md", "python")), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert {line.split()[0] for line in done.stdout.splitlines()} == {best}
    shell(*blocks(f"docs/guide/{page}.md", "sh"), tmp_path)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = (page.parent / (file or page.name)).read_text(errors="ignore")  # or an image
            headings = re.findall(r"^#+ (.*)", target, re.M)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, page


def test_the_reference_names_everything_that_is_public():
    page = (ROOT / "docs/reference/python.md").read_text()
    assert [name for name in jaxsel.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_the_readme_links_to_every_page():
    readme, pages = (ROOT / "README.md").read_text(), ROOT.glob("docs/**/*.md")
    assert [page for page in pages if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_development_page_names_files_that_exist():
    files = [
        file.as_posix() for file in [*ROOT.glob("jaxsel/**/*.py"), *ROOT.glob("tests/**/*.py")]
    ]
    named = re.findall(r"`(?:\.\./)?([a-z_/]+\.py)`", (ROOT / "docs/development.md").read_text())
    assert len(named) > 30
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
