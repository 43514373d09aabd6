"""Turns a call of tox into the commands that it would run. tox itself installs as it goes, which a gate cannot."""

import configparser
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from typing import Any

from subsched_dagster.operations.onboarding.reading import shell
from subsched_dagster.operations.onboarding.reading.facts import UNKNOWN, Line
from subsched_dagster.operations.onboarding.reading.files import Files, items, join, scalar, table, variables, words

_KEYS = ("deps", "extras", "dependency_groups", "commands_pre", "commands", "setenv", "set_env", "changedir")
_KEYS_TOO = ("change_dir", "skip_install", "runner")
_CONDITION = re.compile(r"([\w.!{},-]+):\s+(.*)")
_PLACES = {
    "toxinidir": ".",
    "toxroot": ".",
    "envpython": "python",
    "envtmpdir": "/tmp/tox",
    "tempdir": "/tmp",
    "/": "/",
}
Settings = dict[str, list[str]]


def read_tox(files: Files, line: Line, argv: list[str], minor: int) -> list[Line]:
    """`argv` has tox's arguments, and `minor` is Python's minor version."""
    asked = ",".join(shell.option(argv, "-e")) or line.env.get("TOXENV", "")
    given = argv[argv.index("--") + 1 :] if "--" in argv else []
    found = []
    for name in re.sub(f"(py)?{UNKNOWN}", f"py3{minor}", asked).split(","):
        if read := _from_ini(files, line.directory, name, minor) or _from_toml(files, line.directory, name):
            source = f"{read[0]}, as {line.source} runs it" if line.source else read[0]
            found += _lines(files, read[1], replace(line, source=source), given)
    return found


def _lines(files: Files, settings: Settings, start: Line, given: list[str]) -> list[Line]:
    def filled(text: str, directory: str = "") -> str:
        text = re.sub(r"\{posargs(?::([^{}]*))?\}", lambda use: shlex.join(given) or use[1] or "", text)
        text = re.sub(r"\{env:(\w+)(?::([^{}]*))?\}", lambda use: start.env.get(use[1], use[2] or ""), text)
        text = re.sub(r"\{env_?bin_?dir\}/", "", text)
        places = _PLACES | dict.fromkeys(("toxinidir", "toxroot"), join("/workspace/.", directory) or ".")
        return re.sub(r"\{([^{}]*)\}", lambda use: places.get(use[1].replace("_", ""), UNKNOWN), text).strip()

    wanted = [word for each in settings["deps"] for word in _requirement(filled(each))]
    extras, groups = (re.findall(r"[\w.-]+", " ".join(settings[key])) for key in ("extras", "dependency_groups"))
    if "lock" in "".join(settings["runner"]) and files.nearest(start.directory, "uv.lock"):
        install = ["uv", "sync", *(f"--extra={each}" for each in extras), *(f"--group={each}" for each in groups)]
    else:
        install = ["pip", "install", *wanted, *(word for each in groups for word in ("--group", each))]
        if "".join(settings["skip_install"]).lower() != "true":
            install += ["-e", f".[{','.join(extras)}]" if extras else "."]
    pairs = variables([re.sub(r"\s*=\s*", "=", each, count=1) for each in settings["setenv"] + settings["set_env"]])
    env = {**start.env, **{name: filled(value) for name, value in pairs.items()}}
    directory = join(start.directory, filled("".join(settings["changedir"] + settings["change_dir"])))
    commands = [filled(each) for each in settings["commands_pre"] + settings["commands"] if not each.startswith("-")]
    inside = replace(start, env=env, directory=start.directory if UNKNOWN in directory else directory)
    return [replace(start, text=shlex.join(install)), *(replace(inside, text=each) for each in commands)]


def _requirement(text: str) -> list[str]:
    return re.sub(r"^(-[rce])\s*", r"\1 ", text).split() if text.startswith("-") else [text] * (UNKNOWN not in text)


def _from_ini(files: Files, directory: str, name: str, minor: int) -> tuple[str, Settings] | None:
    embedded = scalar(table(files.manifest(directory, "pyproject.toml"), "tool", "tox").get("legacy_tox_ini"))
    texts = {each: files.text(directory, each) for each in ("tox.ini", "setup.cfg")} | {"pyproject.toml": embedded}
    for path, text in texts.items():
        parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
        with suppress(configparser.Error):
            parser.read_string(text)
        if not any(section.startswith("testenv") for section in parser):
            continue
        listed = parser.get("tox", "envlist", fallback="") or parser.get("tox", "env_list", fallback="")
        own = [each for each in _names(listed) if {f"py3{minor}", f"py3.{minor}"} & set(each.split("-"))]
        if not (name or own):  # the list has other factors, such as a framework's version, only for other Pythons
            own = [
                re.sub(r"^py3[\d.]+", f"py3{minor}", each) for each in _names(listed) if re.match(r"py3[\d.]+-", each)
            ]
        chosen = name if name not in ("", "py") else [*own, f"py3{minor}"][0]
        section = next((each for each in parser if each.startswith("testenv:") and chosen in _names(each[8:])), "")
        factors = {*chosen.split("-"), "linux"}
        values = {key: _value(parser, section, key) for key in (*_KEYS, *_KEYS_TOO)}
        return join(directory, path), {key: _applying(value, factors) for key, value in values.items()}
    return None


def _value(parser: configparser.ConfigParser, section: str, key: str) -> str:
    text = parser.get(section, key, fallback=None) or parser.get("testenv", key, fallback="")
    return re.sub(r"\{\[([^\]]+)\](\w+)\}", lambda use: parser.get(use[1], use[2], fallback=""), text)


def _applying(value: str, factors: set[str]) -> list[str]:
    """Return a setting's lines, without those for other environments."""

    def fits(name: str) -> bool:
        return all((each.lstrip("!") in factors) != each.startswith("!") for each in name.split("-"))

    found = []
    for text in filter(None, map(str.strip, re.sub(r"\s*\\\n\s*", " ", value).splitlines())):
        if not (conditional := _CONDITION.fullmatch(text)):
            found.append(text)
        elif any(map(fits, _names(conditional[1]))):
            found.append(conditional[2])
    return found


def _names(text: str) -> list[str]:
    """Spell out a list such as `py{311,312}-a, lint`."""
    names = re.findall(r"(?:\{[^{}]*\}|[^\s,{}])+", text)
    for _ in range(4):
        names = [each for name in names[:500] for each in _spelt(name)]
    return names


def _spelt(name: str) -> list[str]:
    if not (group := re.search(r"\{([^{}]*)\}", name)):
        return [name]
    span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", group[1])
    parts = map(str, range(int(span[1]), int(span[2]) + 1)) if span else group[1].split(",")
    return [name.replace(group[0], part.strip(), 1) for part in parts]


def _from_toml(files: Files, directory: str, name: str) -> tuple[str, Settings] | None:
    path = files.first(directory, "tox.toml", "pyproject.toml") or ""
    document = files.manifest(path) if path.endswith("tox.toml") else table(files.manifest(path), "tool", "tox")
    if not (spec := table(document, "env_run_base") | table(document, "env", name)):
        return None
    settings = {key: words(spec.get(key)) for key in (*_KEYS, *_KEYS_TOO)}
    settings |= {key: [_command(each) for each in items(spec.get(key))] for key in ("commands_pre", "commands")}
    settings["set_env"] = [f"{key}={value}" for key, value in variables(spec.get("set_env")).items()]
    return path, settings | {"skip_install": [str(spec.get("skip_install"))]}


def _command(argv: Any) -> str:
    parts = (words(table(each).get("default") if isinstance(each, dict) else each) for each in items(argv))
    return " ".join(word if "{" in word else shlex.quote(word) for part in parts for word in part)
