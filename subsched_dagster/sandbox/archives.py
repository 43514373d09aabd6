"""Packs text into the tar archives that a build and the proxy are given."""

import io
import tarfile


def add_text(archive: tarfile.TarFile, name: str, text: str) -> None:
    entry, content = tarfile.TarInfo(name), text.encode()
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))
