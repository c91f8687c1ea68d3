"""The code in the README, the manual and examples/ runs as a user would run it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def output_of(script, folder):
    """A process of its own, so that ops which the script defines reach no other test."""
    process = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


# tests/pytorch runs the page that needs PyTorch.
RUNNABLE = [page for page in PAGES if python_blocks(page) and page.name != "pytorch.md"]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_python_blocks_run_in_order(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(python_blocks(page)), "utf-8")
    output_of(script, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_lists_every_page_and_notebook():
    readme = (ROOT / "README.md").read_text("utf-8")
    paths = [*ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")]
    assert [path.name for path in paths if f"({path.parent.name}/{path.name})" not in readme] == []


def test_digits(tmp_path):
    output = output_of(ROOT / "examples" / "digits.py", tmp_path)
    gaps = re.findall(r"gradient difference.*: (\S+)", output)
    assert len(gaps) == 2
    assert max(map(float, gaps)) < 1e-5
    assert float(re.search(r"held-out accuracy.*: (\S+)%", output)[1]) >= 96


def test_digits_cnn(tmp_path):
    output = output_of(ROOT / "examples" / "digits_cnn.py", tmp_path)
    assert float(re.search(r"held-out accuracy.*: (\S+)%", output)[1]) > 98
