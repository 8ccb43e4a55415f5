"""The course notebooks and their solutions run, and warn only where their text says so."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted(FOLDER.glob("*.ipynb"))
NOTEBOOKS = [*LESSONS, *sorted(FOLDER.glob("solutions/*.ipynb"))]
SCRIPTING = FOLDER / "5-stan.ipynb"
OUR_WARNING = re.compile(r"\b((?:Bvs|Data|Prior|Sampling)Warning): ")


def name(path):
    return path.relative_to(FOLDER).as_posix()


def read(path):
    return nbformat.read(path, as_version=4)


def prose(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def printed(cell):
    return "".join(output.get("text", "") for output in cell.get("outputs", []))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Executes a notebook in an empty folder. Just the cells tagged "warns" must warn."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    def execute(path, engine):
        monkeypatch.setenv("BVS_STAN_ENGINE", engine)
        resources = {"metadata": {"path": str(tmp_path)}}
        notebook = NotebookClient(read(path), timeout=600, resources=resources).execute()
        for cell in notebook.cells:
            warned = OUR_WARNING.findall(printed(cell))
            assert bool(warned) == ("warns" in cell.metadata.get("tags", [])), printed(cell)
            assert all(f"`{category}`" in prose(notebook) for category in warned), warned
        return notebook

    return execute


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_runs_without_cmdstan(path, run):
    for cell in run(path, "embedded").cells:
        if cell.cell_type == "code" and ".plot(" in cell.source:
            assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == 1


@pytest.mark.slow
def test_scripting_runs_through_cmdstanpy(run, plain_cmdstanpy):
    assert "engine: cmdstan" in "".join(map(printed, run(SCRIPTING, "cmdstan").cells))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_holds_no_outputs_or_broken_links(path):
    notebook = read(path)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    targets = re.findall(r"\]\(([^)#]+)", prose(notebook))
    assert [target for target in targets if not (path.parent / target).exists()] == []


@pytest.mark.parametrize("path", LESSONS, ids=name)
def test_every_exercise_has_a_solution(path):
    asked = re.findall(r"^(\d\. )\*\*(.+?)\.\*\*", read(path).cells[-1].source, re.MULTILINE)
    solutions = prose(read(FOLDER / "solutions" / path.name))
    assert len(asked) >= 3
    assert re.findall(r"^## (\d\. )(.+)", solutions, re.MULTILINE) == asked
