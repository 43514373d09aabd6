"""Finds the versions of Python, Node and Rust that a repository's own files ask for."""

import re
from contextlib import suppress

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from subsched_dagster.operations.onboarding.reading.facts import Cited
from subsched_dagster.operations.onboarding.reading.files import Files, join, scalar, table

DEFAULTS = {"python": Cited("3.12", "the default"), "node": Cited("22", "the default")}
FORMS = {"python": r"3\.\d+(?:\.\d+)?", "node": r"\d+"}
_NODE_NAMES = {"gallium": "16", "hydrogen": "18", "iron": "20", "jod": "22", "krypton": "24"}


def pinned(files: Files, directory: str) -> dict[str, Cited]:
    """Return the versions that a version manager would choose in this folder."""
    found = {}
    own = {"python": (".python-version",), "node": (".nvmrc", ".node-version")}
    for tool, names in own.items():
        places = [(files.nearest(directory, *names), r"^(?:v|cpython[-@])?")]
        places += [(files.nearest(directory, ".tool-versions", "mise.toml", ".mise.toml"), rf"^{tool}(?:js)?[\s=\"']+")]
        places += [(files.nearest(directory, "package.json"), rf'"volta"\s*:\s*\{{[^}}]*"{tool}"\s*:\s*"')]
        places += [(files.nearest(directory, "Pipfile"), rf"^{tool}_(?:full_)?version[\s=\"']+")]
        for path, before in reversed(places):
            text = re.sub(r"lts/(\w+)", lambda name: _NODE_NAMES.get(name[1], ""), files.text(path or ""))
            if path and (version := re.search(f"{before}({FORMS[tool]})", text, re.MULTILINE)):
                found[tool] = Cited(version[1], path)
    if path := files.nearest(directory, "rust-toolchain.toml", "rust-toolchain"):
        text = files.text(path).strip()
        channel = scalar(table(files.manifest(path), "toolchain").get("channel")) if "[" in text else text
        found |= {"rust": Cited(channel, path)} if re.fullmatch(r"\w[\w.-]*", channel) else {}
    return found


def accepted(files: Files, directory: str) -> dict[str, Cited]:
    """Return the versions nearest to the defaults that a folder's manifests accept, if the defaults will not do."""
    wanted, engines = _range(files, directory, "python"), _range(files, directory, "node")
    minors = sorted(range(6, 20), key=lambda minor: abs(minor - 12.1))
    # A minor version's image has its newest patch. Another patch is chosen only if the project names it.
    tried = [(f"3.{minor}", f"3.{minor}.99") for minor in minors]
    tried += [(each, each) for each in re.findall(r"3\.\d+\.\d+", wanted)]
    python = next((name for name, version in tried if _allows(wanted, version)), None)
    majors = sorted(range(12, 40), key=lambda major: (major % 2, abs(major - 22.1)))
    tried = [(str(major), f"{major}.99.0") for major in majors]
    tried += [(each, each) for each in re.findall(r"\d+\.\d+\.\d+", engines)]
    node = next((name for name, version in tried if _allows(engines, version)), None)
    found = {"python": (python, "pyproject.toml"), "node": (node, "package.json")}
    return {
        tool: Cited(version, join(directory, name))
        for tool, (version, name) in found.items()
        if version and version != DEFAULTS[tool].value
    }


def refuses(files: Files, directory: str, tool: str, version: str) -> bool:
    """Say whether a folder asks for another version of a language than the image has."""
    width = 2 if tool == "python" else 1
    if own := pinned(files, directory).get(tool):
        return own.value.split(".")[:width] != version.split(".")[:width]
    newest = ".".join([*version.split("."), "99", "99"][:3])
    return not _allows(_range(files, directory, tool), newest)


def _range(files: Files, directory: str, tool: str) -> str:
    if tool == "node":
        return _from_npm(scalar(table(files.manifest(directory, "package.json"), "engines").get("node")))
    pyproject = files.manifest(directory, "pyproject.toml")
    poetry = _from_poetry(scalar(table(pyproject, "tool", "poetry", "dependencies").get("python")))
    return scalar(table(pyproject, "project").get("requires-python")) or poetry


def _allows(alternatives: str, version: str) -> bool:
    for each in alternatives.split("||"):
        with suppress(InvalidSpecifier):
            if version in SpecifierSet(each):
                return True
    return False


def _from_poetry(wanted: str) -> str:
    """Write a range with carets, tildes and bare versions as Python's own packaging does."""

    def spelt(part: re.Match[str]) -> str:
        sign, numbers = part[1], part[2].split(".")
        if sign in ("^", "~"):
            return f">={part[2]},=={'.'.join(numbers[: 1 if sign == '^' else 2])}.*,"
        if sign in ("", "=", "=="):
            return f"=={part[2]}{'.*' * (len(numbers) < 3)},"
        return f"{sign}{part[2]}{(part[3] or '') * (sign == '!=')},"

    return re.sub(r"([<>=!~^]*)\s*v?(\d+(?:\.\d+)*)(\.[*x])*[\s,]*", spelt, wanted.lstrip("* ")).replace(",||", "||")


def _from_npm(wanted: str) -> str:
    return _from_poetry(re.sub(r"(\d[\d.]*) - (\d+)\S*", r">=\1 <=\2.999", wanted))
