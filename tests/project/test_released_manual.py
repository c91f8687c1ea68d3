"""Programs that follow the first release's README and manual keep working."""

import json
import re

import pytest

from tests.project.test_documents import PAGES, output_of, python_blocks
from tests.storage.released.archive import MEMBERS

RELEASED = json.loads(MEMBERS["manual.json"])
CURRENT = {page.name: python_blocks(page) for page in PAGES}


@pytest.mark.parametrize("page", RELEASED)
def test_python_blocks_run_in_order(page, tmp_path):
    if RELEASED[page] == CURRENT.get(page):
        pytest.skip("today's page has the same code, and its own test")
    script = tmp_path / "page.py"
    source = "\n".join(RELEASED[page])
    if page == "formulas.md":  # Its calls must work, but the text of a formula is not promised.
        source = re.sub(r'(?m)^(assert .*) == r?".*"$', r"\1", source)
    script.write_text(source, "utf-8")
    output_of(script, tmp_path)
