"""Changes `subsched.yaml` in place, keeping its comments, order and line ends."""

import io
from collections.abc import Mapping
from pathlib import Path

from subsched_dagster.config.settings import load_settings
from subsched_dagster.errors import SubschedError


def replace_file(path: Path, text: str, *, newline: str = "\n", is_settings: bool = False) -> None:
    """Replace a file all at once, so that a running daemon never reads half of it.

    With `is_settings`, text that does not load is refused, and the old file stays.
    """
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text(text, encoding="utf-8", newline=newline)
        if is_settings:
            load_settings(draft)
        draft.replace(path)
    except OSError as error:
        raise SubschedError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def update_section(path: Path, section: str, values: Mapping[str, object]) -> None:
    """Set keys of one section of the settings file. A value of `None` removes its key."""
    from ruamel.yaml import YAML  # slow to import, and `status` has no use for it

    path = path.resolve()
    editor = YAML()
    editor.preserve_quotes, editor.width = True, 4096
    editor.indent(mapping=2, sequence=4, offset=2)
    before = path.read_text(encoding="utf-8-sig")
    document = editor.load(before)
    after = io.StringIO()
    if document is None:  # nothing but comments
        document = {}
        after.write(before.rstrip() + "\n")
    document[section] = document.get(section) or {}
    for key, value in values.items():
        if value is None:
            document[section].pop(key, None)
        elif document[section].get(key) != value:
            document[section][key] = value
    editor.dump(document, after)
    replace_file(path, after.getvalue(), newline="\r\n" if b"\r\n" in path.read_bytes() else "\n", is_settings=True)
