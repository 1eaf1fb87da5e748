import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_is_committed_without_outputs_and_runs(file, tmp_path):
    notebook = nbformat.read(file, as_version=4)
    assert not any(cell.get("outputs") or cell.get("attachments") for cell in notebook.cells)
    shutil.copytree(ROOT / "experiments/results", tmp_path / "experiments/results")
    (tmp_path / "notebooks").mkdir()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path / "notebooks"}}).execute()
    assert any(
        output.output_type == "execute_result" for cell in notebook.cells for output in cell.get("outputs", [])
    )
    nbformat.write(notebook, tmp_path / file.name)  # to be looked at
