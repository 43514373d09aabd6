"""Splits shell scripts into commands."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from subsched_dagster.operations.onboarding.reading.facts import Line
from subsched_dagster.operations.onboarding.reading.files import join

_PIECE = re.compile(
    r"""<<-?\s*['"]?(\w+)['"]?.*?\n\s*\1\b|'[^']*'|"(?:\\.|[^"\\])*"|\$?\([^()]*\)|\\.|(?<!\S)\#[^\n]*|&&|.""",
    re.DOTALL,
)
_OPENS = re.compile(r"(?:(?:then|do|else)\s+)?(?:if|for|while|until|case)\s")
_CLOSES = re.compile(r"(?:fi|done|esac)\b")
_ASSIGNMENT = re.compile(
    r"""(?:export\s+|env\s+|cross-env\s+)?([A-Za-z_]\w*)=('[^']*'|"[^"`]*"|[^\s'"`()]*)(?:\s+|$)"""
)
_FOR_LATER_STEPS = re.compile(r"""echo\s+["']?(\w+)=([^"'`$]*?)["']?\s*>>\s*"?\$\{?GITHUB_ENV""")
_HERE = re.compile(r"\$PWD\b|\$\{PWD\}|\$\(pwd\)|`pwd`")
_EARLIER = re.compile(r":\$\{?\w+PATH\b\}?|\$\{?\w+PATH\b\}?:")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?([-?])([^}]*))?\})")


def pieces(script: str) -> list[str]:
    """Return what stands between a script's line ends, semicolons and `&&`."""
    found = [""]
    for piece in _PIECE.finditer(re.sub(r"\s*\\\n\s*", " ", script)):
        if piece[0] in ("\n", ";", "&&"):
            found.append("")
        elif not piece[0].startswith("#") or (len(piece[0]) == 1 and found[-1][-1:].strip()):
            found[-1] += piece[0]
    return [each.strip() for each in found if each.strip()]


def commands(script: str) -> list[str]:
    """Return a script's commands. A whole `if` or loop is one."""
    found: list[str] = []
    depth = 0
    for piece in pieces(script):
        if depth:
            found[-1] += f"{' ' if found[-1].endswith((' then', ' do', ' else')) else '; '}{piece}"
        else:
            found.append(piece)
        depth = max(0, depth + bool(_OPENS.match(piece)) - bool(_CLOSES.match(piece)))
    return found


def lines(script: str, start: Line, later: dict[str, str] | None = None) -> list[Line]:
    """Return a script's commands, each with its folder and variables. `later` gets those that it sets for CI."""
    found = []
    for text in commands(script):
        if re.match(r"(export |env )?\w+=|echo .*GITHUB_ENV", text):
            text = _with_places(text, start)
        if later is not None and (kept := _FOR_LATER_STEPS.match(text)):
            later[kept[1]] = kept[2]
            continue
        text = re.sub(r"`which (\S+)`|\$\(which (\S+)\)", r"\1\2", text)
        env = dict(start.env)
        while assigned := _ASSIGNMENT.match(text):
            env[assigned[1]], text = expand(assigned[2].strip("'\""), env), text[assigned.end() :]
        if not text:
            start = replace(start, env=env)
        elif entered := re.fullmatch(r"(?:cd|pushd) (\S+)", text):
            start = replace(start, directory=join(start.directory, expand(entered[1].strip("'\""), env)))
        else:
            found.append(replace(start, text=text, env=env))
    return found


def _with_places(text: str, start: Line) -> str:
    """Fill in the folders that a variable's value names, and drop a search path's earlier value if it has none."""
    text = f"/workspace/{start.directory}".rstrip("/").join(_HERE.split(text))
    text = re.sub(r"\$\{?GITHUB_WORKSPACE\b\}?", "/workspace", text)
    return _EARLIER.sub(lambda use: use[0] if use[0].strip(":${}") in start.env else "", text)


def expand(text: str, env: Mapping[str, str]) -> str:
    """Fill in the variables that are known or have a default."""
    known = {"GITHUB_WORKSPACE": "/workspace", "CI_PROJECT_DIR": "/workspace", **env}
    return _VARIABLE.sub(lambda use: known.get(use[1] or use[2], use[4] if use[3] == "-" else use[0]), text)


def split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def option(argv: list[str], *names: str) -> list[str]:
    """Return the values of an option, written as `--name value` or `--name=value`."""
    apart = [value for name, value in pairwise(argv) if name in names]
    return apart + [word.partition("=")[2] for word in argv if "=" in word and word.partition("=")[0] in names]
