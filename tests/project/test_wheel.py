"""pyproject.toml lists its packages by hand, so a new folder is easily left out of the wheel."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = {"symgraph": "symgraph", "ops": "symgraph/ops", "grads": "symgraph/grads"}


def test_the_wheel_holds_every_module_and_nothing_else(tmp_path):
    # Built from a copy, since a stale build/ in the checkout would hide a missing package.
    expected = {"symgraph/py.typed"}
    for folder, installed in FOLDERS.items():
        copy = shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
        expected |= {f"{installed}/{p.relative_to(copy).as_posix()}" for p in copy.rglob("*.py")}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
