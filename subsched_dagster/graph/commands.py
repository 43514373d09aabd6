"""Infers the files that a shell command reads and writes, without running it.

A `Use` is a path, a mode and a confidence. In the mode, `r` reads, `w` replaces, `a` changes what is there, and `d`
deletes.
"""

import posixpath
import re
import sys
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import dropwhile, pairwise

from subsched_dagster.graph.scripts import Step, annotations, python_program, shell_steps

# The confidence that each kind of evidence gives. docs/dependencies.md lists them.
ANNOTATED, REDIRECTED, KNOWN, IN_PYTHON, OPTION, PRESENT, GUESSED, ABSENT = 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.4, 0.3
MAX_SCRIPTS, MAX_DEPTH = 500, 8

_REDIRECTS = {"<": "r", ">": "w", ">|": "w", ">>": "a", "<>": "ra"}
_PREFIX = re.compile(
    r"\w+=.*|[!{]|if|then|elif|else|do|while|until|time|exec|env|nohup|nice|timeout|[\d.]+[smh]?|-.*", re.S
)
_NOT_A_PATH = re.compile(r"[$`{}<>|\x00-\x1f]|://|^[/~-]|^[\w.@-]+:")
_LIKE_A_PATH = re.compile(r"[\w.*?/+-]*(?:/|[\w*?]\.[A-Za-z]\w{0,7}|/[\w*-]*[A-Za-z*])")
_FILE_OPTION = re.compile(r"-o|--(?:(in|input)|out|output)(?:-?(?:file|path|(dir|directory)))?")
_PYTHON = re.compile(r"python[\d.]*")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_INTERPRETERS = ("node", "ruby", "perl", "php", "lua", "Rscript", "tsx", "ts-node")
_NO_FILES = re.compile(
    "echo|printf|mkdir|rmdir|sleep|true|false|:|exit|set|export|unset|local|read|trap|for|case|command|which|type"
    "|tr|seq|expr|date|basename|dirname|ls|find|xargs|git|gh|ssh|ping|docker|kubectl"
)
# The mode of a program's operands, and its one-letter options that take a value.
_PROGRAMS = {
    **dict.fromkeys(("cat", "tac", "wc", "cmp", "comm", "md5sum", "sha1sum", "sha256sum", "zcat"), ("r", "")),
    **dict.fromkeys(("grep", "egrep", "fgrep"), ("r", "efmABC")),
    "head": ("r", "nc"),
    "tail": ("r", "nc"),
    "cut": ("r", "bcdf"),
    "paste": ("r", "d"),
    "diff": ("r", "UCIx"),
    "sort": ("r", "kotST"),
    "uniq": ("r", "fsw"),
    "sed": ("r", "ef"),
    "awk": ("r", "Ffv"),
    "jq": ("r", "f"),
    "cp": ("r", "t"),
    "mv": ("rd", "t"),
    "rm": ("d", ""),
    "tee": ("w", ""),
    "touch": ("a", "drt"),
}
_PATTERN_FIRST = ("grep", "egrep", "fgrep", "sed", "awk", "jq")

Use = tuple[str, str, float]


def infer_access(
    command: str, files: Container[str], read: Callable[[str], str | None]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the paths that a command reads, and those that it writes, each with a confidence.

    A path is a file, a folder with a trailing slash, or a glob. `files` are the repository's files, and `read` returns
    the text of one, so that the scripts that the command runs are followed.
    """
    walk = _Walk(files, read)
    walk.annotated(command, "r")
    walk.shell(command, ".", 0)
    walk.annotated(command, "w")
    return walk.reads, walk.writes


def _resolve(word: str, cwd: str | None) -> str | None:
    """Return a word as a path from the repository's root, or None if it is no path inside the repository."""
    if cwd is None or not 0 < len(word) < 1024 or _NOT_A_PATH.search(word):
        return None
    path = posixpath.normpath(f"{cwd}/{word}")
    return None if path.partition("/")[0] in ("..", ".git") else path


def _split(arguments: list[str], valued: str) -> tuple[dict[str, str], list[str]]:
    """Split a program's arguments into options and operands. `valued` are the letters of options that take a value."""
    options, operands, rest = dict[str, str](), list[str](), iter(arguments)
    for word in rest:
        if word == "--":
            operands += rest
        elif word in ("--arg", "--argjson"):
            options[next(rest, "")] = next(rest, "")
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            takes = name in ("--output", "--regexp", "--expression", "--file", "--include", "--exclude", "--lines")
            options[name] = next(rest, "") if takes and not equals else value
        elif word.startswith("-") and word != "-":
            for index, letter in enumerate(word[1:], 2):
                options[letter] = (word[index:] or next(rest, "")) if letter in valued else ""
                if letter in valued or (letter == "i" and word[index:].startswith(".")):  # sed's backup suffix
                    break
        else:
            operands.append(word)
    return options, operands


class _Walk:
    """Follows a command, and the scripts that it runs, collecting the paths that they read and write."""

    def __init__(self, files: Container[str], read: Callable[[str], str | None]) -> None:
        self.reads: dict[str, float] = {}
        self.writes: dict[str, float] = {}
        self._files, self._read = files, read
        self._replaced: set[str] = set()
        self._folders: set[str | None] = {"."}
        self._seen: set[tuple[str, str | None]] = set()

    def annotated(self, text: str, modes: str) -> None:
        """Record the paths in comments such as `# inputs: a b`, for these modes only."""
        for words, mode in annotations(text):
            if mode not in modes:
                continue
            # "Output: a table of results" is prose.
            if all(word in self._files or _LIKE_A_PATH.fullmatch(word) for word in words) or _is_list(words):
                self._use(((word, mode, ANNOTATED) for word in words), ".")

    def shell(self, text: str, cwd: str | None, depth: int) -> None:
        """Record what each step of a shell script uses. `cwd` is None where the working directory is unknown."""
        outer: list[str | None] = []
        for step in shell_steps(text) if depth < MAX_DEPTH else ():
            if step.parenthesis == "(":
                outer.append(cwd)
            elif step.parenthesis and outer:
                cwd = outer.pop()
            words = list(dropwhile(_PREFIX.fullmatch, step.words))
            if words[1:2] == ["run"] and words[0] in ("uv", "poetry", "pipenv"):
                words = words[2:]
            redirected = [(word, _REDIRECTS.get(sign, ""), REDIRECTED) for sign, word in step.redirects]
            self._use((use for use in redirected if use[1] == "r"), cwd)
            moves = bool(words) and words[0] in ("cd", "pushd", "popd")
            if words and not moves:
                self._run(words, step, cwd, depth)
            self._use((use for use in redirected if use[1] != "r"), cwd)
            if moves:
                cwd = _resolve(words[-1], cwd) if words[1:] else None

    def _use(self, uses: Iterable[Use], cwd: str | None) -> None:
        """Record these uses. Reading a file that the command itself has replaced depends on no other task."""
        for word, mode, confidence in uses:
            if not (path := _resolve(word, cwd)) or path == ".":
                continue
            path += "/" if word.endswith(("/", "/.")) or path in self._folders else ""
            if "r" in mode and path not in self._replaced:
                self.reads[path] = max(confidence, self.reads.get(path, 0))
            if "d" in mode and path in self._replaced and path not in self._files and path not in self.reads:
                self.writes.pop(path, None)  # a temporary file
            elif mode.strip("r"):
                self.writes[path] = max(confidence, self.writes.get(path, 0))
            if "w" in mode:
                self._replaced.add(path)

    def _run(self, words: list[str], step: Step, cwd: str | None, depth: int) -> None:
        """Record what one program uses, by the rules for its name."""
        name, arguments = words[0].rpartition("/")[2], words[1:]
        if _PYTHON.fullmatch(name) or name in (*_SHELLS, *_INTERPRETERS, ".", "source"):
            self._interpret(name, arguments, step, cwd, depth)
        elif "/" in words[0] and _resolve(words[0], cwd):
            self._script(words[0], "", cwd, depth)
            self._use(self._guessed(arguments, cwd), cwd)
        elif name in _PROGRAMS:
            self._use(self._known(name, arguments, cwd), cwd)
        elif name in ("test", "[", "[["):
            tests = pairwise(arguments)
            self._use(((w + "/" * (t == "-d"), "r", KNOWN) for t, w in tests if re.fullmatch("-[defrsx]", t)), cwd)
        elif name == "mkdir":
            self._folders.update(_resolve(word, cwd) for word in arguments)
        elif not _NO_FILES.fullmatch(name):
            spelt = {("wget", "-O"): "-o", ("unzip", "-o"): "--overwrite"}
            self._use(self._guessed([spelt.get((name, word), word) for word in arguments], cwd), cwd)

    def _known(self, name: str, arguments: list[str], cwd: str | None) -> Iterator[Use]:
        """Yield the uses of a program in `_PROGRAMS`, whose arguments are understood."""
        mode, valued = _PROGRAMS[name]
        options, operands = _split(arguments, valued)
        target = options.get("o") or options.get("--output")
        if name in _PATTERN_FIRST:
            yield options.get("f") or options.get("--file", ""), "r", KNOWN
            given = options.keys() & {"f", "--file", "--regexp", "--expression"} or options.get("e")
            operands = [word for word in operands[0 if given else 1 :] if "=" not in word]
        if name == "sed" and options.keys() & {"i", "--in-place"}:
            mode = "ra"
        elif name == "tee" and options.keys() & {"a", "--append"}:
            mode = "a"
        elif name == "uniq" and operands[1:]:
            target = operands.pop()
        elif name in ("cp", "mv"):
            target = f"{options['t']}/" if options.get("t") else operands.pop() if operands else ""
        deep = name in ("cp", "rm", "grep", "diff") and options.keys() & {"r", "R", "a", "--recursive"}
        for word in operands:
            plain = _resolve(word, cwd) in self._files or re.search(r"[^./]\.\w+$|[*?][^/]*$", word)
            slash = "/" if word.endswith("/") or (deep and not plain) else ""
            yield word + slash, mode, KNOWN
            if target and name in ("cp", "mv"):
                into = target.endswith("/") or operands[1:] or "*" in word or _resolve(target, cwd) in self._folders
                leaf = f"/{posixpath.basename(word.rstrip('/'))}" if into else ""
                yield target + leaf + slash, "w", KNOWN
        if target and name in ("sort", "uniq"):
            yield target, "w", KNOWN

    def _guessed(self, arguments: list[str], cwd: str | None) -> list[Use]:
        """Guess the uses of an unknown program from the arguments that look like paths."""
        uses: list[Use] = []
        words = [part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        for before, word in pairwise(["", *words]):
            word = word.partition("::")[0]  # pytest's file::test_name
            present, option = _resolve(word, cwd) in self._files, _FILE_OPTION.fullmatch(before)
            if not (present or (option and option[2]) or (len(word) < 1024 and _LIKE_A_PATH.fullmatch(word))):
                continue
            if option:
                uses.append((word + "/" * bool(option[2]), "r" if option[1] else "w", OPTION))
            elif not before.startswith(("--exclude", "--ignore")):
                uses.append((word, "r", PRESENT if present else GUESSED))
        return sorted(uses, key=lambda use: use[1])

    def _interpret(self, name: str, arguments: list[str], step: Step, cwd: str | None, depth: int) -> None:
        """Follow the script, module or inline code that an interpreter such as `sh` or `python` is given."""
        language = "python" if _PYTHON.fullmatch(name) else "other" if name in _INTERPRETERS else "sh"
        inline = "-[a-zA-Z]*[eEpr]|--eval" if language == "other" else "-[a-zA-Z]*c"
        rest, code = iter(arguments), step.document
        for word in rest:
            if re.fullmatch(inline, word):
                code = next(rest, "")
            elif word == "-m" and language == "python":
                module = next(rest, "")
                self._python(f"import {module}", cwd, cwd, run=module)
            elif re.fullmatch("-[a-z]*o|-[WX]", word):
                next(rest, "")
                continue
            elif not word.startswith("-"):
                self._script(word, language, cwd, depth)
            elif word != "-":
                continue
            if not (word == "-" or re.fullmatch(inline, word)):
                code = ""  # a here-document is then only data
            break
        if code and language == "python":
            self._python(code, cwd, cwd)
        elif code and language == "sh":
            self.shell(code, cwd, depth + 1)
        self._use(self._guessed(list(rest), cwd), cwd)

    def _text(self, path: str, cwd: str | None) -> str:
        """Return a script's text, or nothing if it was followed before or the command has replaced it."""
        if path not in self._files or path in self._replaced or (path, cwd) in self._seen:
            return ""
        self._seen.add((path, cwd))
        return (self._read(path) or "") if len(self._seen) <= MAX_SCRIPTS else ""

    def _script(self, word: str, language: str, cwd: str | None, depth: int) -> None:
        """Record a script as read, and follow it if it is in Python or shell."""
        self._use([(word, "r", REDIRECTED)], cwd)
        if not (path := _resolve(word, cwd)) or not (text := self._text(path, cwd)):
            return
        self.annotated(text, "r")
        first = text[:200].partition("\n")[0] if text.startswith("#!") else ""
        if language == "python" or (not language and ("python" in first or path.endswith(".py"))):
            self._python(text, posixpath.dirname(path) or ".", cwd)
        elif language == "sh" or (not language and (re.search(r"\b(ba|da|z|k)?sh\b", first) or path.endswith(".sh"))):
            self.shell(text, cwd, depth + 1)
        self.annotated(text, "w")  # last, because a read of a file that is already written is not recorded

    def _python(self, text: str, home: str | None, cwd: str | None, run: str = "") -> None:
        """Record the files that Python code opens, and follow its imports of the repository's own modules.

        `home` is where Python looks for modules first, and `run` is the module that `-m` names.
        """
        if home is None:
            return
        main = run.replace(".", "/")
        pending = [(text, home, False)]
        while pending:
            text, folder, imported = pending.pop()
            program = python_program(text, imported=imported)
            # An imported module's functions may never be called.
            self._use(((path, mode, GUESSED if imported else IN_PYTHON) for path, mode in program.opens), cwd)
            for level, module, names in program.imports:
                if not level and module.partition(".")[0] in sys.stdlib_module_names:
                    continue
                roots = [folder + "/.." * (level - 1)] if level else [home, ".", "src"]
                for path in self._modules(roots, module, (*names, "__main__") if run and module == run else names):
                    is_run = bool(run) and f"/{path}".endswith((f"/{main}.py", f"/{main}/__main__.py"))
                    if source := self._text(path, cwd):
                        self.annotated(source if is_run else "", "rw")
                        pending.append((source, posixpath.dirname(path) or ".", not is_run))

    def _modules(self, roots: list[str], module: str, names: tuple[str, ...]) -> list[str]:
        """Record the files that one import reads, and return those that exist."""
        parts = module.split(".")[:20] if module else []
        stem = "/".join([".", *parts])
        own = [f"{stem}.py", f"{stem}/__init__.py"] if parts else [f"{name}.py" for name in names]
        inner = [f"{stem}/{name}{ending}" for name in names for ending in (".py", "/__init__.py")]
        packages = [
            "/".join([".", *parts[:count], "__init__.py"]) for count in range(1, len(parts)) or [0] * (not parts)
        ]
        found: list[str] = []
        for root in dict.fromkeys(roots):
            paths = [posixpath.normpath(f"{root}/{path}") for path in (*packages, *own, *inner)]
            if found := [path for path in paths if path in self._files]:
                break
        else:
            root, paths = roots[0], []
        self._use(((path, "r", IN_PYTHON) for path in found), ".")
        if not any(path in self._files for path in paths[len(packages) :]):
            self._use(((path, "r", ABSENT) for path in own), root)
        return found


def _is_list(words: tuple[str, ...]) -> bool:
    """Return whether words that do not look like paths are file names all the same, being too few for a sentence."""
    return len(words) <= 2 and not {word.lower() for word in words} & {
        "none",
        "nothing",
        "n/a",
        "stdin",
        "stdout",
        "the",
    }
