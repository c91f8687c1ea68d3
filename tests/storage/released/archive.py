"""The members of the archive by name. It is never written again; `write.py` says what it holds."""

import tarfile
from pathlib import Path

with tarfile.open(Path(__file__).with_name("version_1.tar.xz")) as archive:
    MEMBERS = {member.name: archive.extractfile(member).read() for member in archive}
