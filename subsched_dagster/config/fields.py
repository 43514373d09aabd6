"""Value types shared by the settings and the manifest. Each error says what would be right."""

import os
import posixpath
import re
import shlex
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

_BOOLEAN_WORDS = {True: ("true", "yes", "on", "y"), False: ("false", "no", "off", "n")}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if item is not None or key not in cls.model_fields}
        return {} if value is None else value


def matching(pattern: str, expected: str) -> AfterValidator:
    """Return a validator that refuses text outside the pattern, and says what was expected."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"expected {expected}")
        return value

    return AfterValidator(check)


def boolean_pattern(*values: bool) -> str:
    """Return a pattern for the words with which people write these booleans in YAML."""
    words = (word for value in values for word in _BOOLEAN_WORDS[value])
    spellings = dict.fromkeys(spelt for word in words for spelt in (word, word.title(), word.upper()))
    return f"^({'|'.join(spellings)})$"


def listed(value: object) -> object:
    """Wrap a single string in a list, so that a key may have either."""
    return [value] if isinstance(value, str) else value


def _repository_path(typed: str) -> str:
    if re.search(r"[\x00-\x1f]", typed.strip()):
        raise ValueError("inside double quotes a backslash starts an escape; separate folders with /")
    path = posixpath.normpath(typed.strip().replace("\\", "/"))
    if path.startswith("/") or path.split("/")[0] == ".." or not typed.strip():
        raise ValueError("expected a file, folder or glob inside the repository, such as src/ or docs/*.md")
    return "**" if path == "." else path + "/" * typed.rstrip().endswith(("/", "\\"))


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a whole number")
    return value


_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = r"(\d+(?:\.\d+)?) *([dhms]) *"


def parse_seconds(value: Any) -> int:
    """Return the seconds in a duration such as `90`, `15m` or `1h30m`."""
    text = str(value).strip().lower().replace("_", "")
    text += "s" if text.isdecimal() else ""
    seconds = 0.0
    if re.fullmatch(f"(?:{_DURATION_PART})+", text):
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, text))
    if not 1 <= seconds <= 3650 * _SECONDS["d"]:
        raise ValueError("expected a duration from one second to ten years, such as 90, 45s, 15m or 1h30m")
    return round(seconds)


def _needs_no_shell(command: str) -> str:
    """Refuse a command with shell syntax, which would be passed on as plain arguments."""
    advice = f"commands run without a shell, so write: sh -c {shlex.quote(command.strip())}"
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ValueError(f"{str(error).lower()}; close the quote, and use sh -c '...' for shell syntax") from None
    if not words:
        raise ValueError("expected a command, such as pytest")
    unescaped = re.sub(r"""\\.|'[^']*'|("(?:\\.|[^"\\])*")""", r"\1", command.strip(), flags=re.DOTALL)
    unquoted = re.sub(r'"(?:\\.|[^"\\])*"', "", unescaped, flags=re.DOTALL)
    if found := re.search(r"[;&|<>\n]+", unquoted) or re.search(r"`|\$[\w({]", unescaped):
        raise ValueError(f"{found[0]!r} is shell syntax; {advice}")
    if re.match(r"\w+=", words[0]) or words[0] in ("!", "cd", "source", "export"):
        raise ValueError(f"{words[0]!r} is shell syntax; {advice}")
    return command.strip()


def _absolute(path: Path) -> Path:
    if not (path := Path(os.path.expanduser(path))).is_absolute():
        raise ValueError("expected an absolute path")
    return path


def _storable(text: str) -> str:
    """Refuse text with characters that the store cannot hold."""
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("holds half of a \\u escape pair, which is no character; remove it")
    if "\0" in text:
        raise ValueError("expected text without a NUL character")
    return text


def _composed(label: str) -> str:
    """Join a label's accents to their letters.

    Text pasted on macOS may have them as separate characters, which look the same and match nothing.
    """
    return unicodedata.normalize("NFC", label.strip())


Integer = Annotated[int, BeforeValidator(_not_boolean)]
Positive = Annotated[Integer, Field(ge=1)]
Score = Annotated[Integer, Field(ge=0)]
Seconds = Annotated[
    int,
    BeforeValidator(parse_seconds),
    WithJsonSchema(
        {"type": ["integer", "string"], "minimum": 1, "pattern": r"^ *([\d_]+ *|([\d_.]+ *[dhmsDHMS] *)+)$"}
    ),
]
Text = Annotated[str, AfterValidator(_storable)]
PlainCommand = Annotated[Text, AfterValidator(_needs_no_shell)]
RepositoryPath = Annotated[str, AfterValidator(_repository_path)]
AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
Label = Annotated[str, AfterValidator(_composed), matching(r".+", "a label's name")]
# The last label begins with a letter, which rules out every way to write an address.
HOST_NAME = r"\.?([a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9-]*"
HostName = Annotated[
    str, AfterValidator(str.lower), matching(HOST_NAME, "a host's name alone, such as example.com or .example.com")
]
REPO_SLUG = r"[\w-]+(?:\.[\w-]+)*/(?!\.+$)[\w.-]+"  # on Gitea, an owner's name may have dots
RepoSlug = Annotated[str, matching(REPO_SLUG, "owner/name, such as acme/app")]
BranchName = Annotated[
    str,
    matching(r"(?!.*(\.\.|//|/\.|\.lock(/|$)|[./]$))\w[\w./+@-]{0,254}", "a branch name, such as main or release/2.0"),
]
