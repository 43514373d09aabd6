import random
import shlex

import pytest

from subsched_dagster.graph.commands import infer_access

FILES = {
    "Makefile": "",
    "build.sh": "#!/bin/sh\n# cat no.txt\n(cd out\ncat a > b)\n. ./build.sh\n",
    "tool": "#!/usr/bin/env python3\nopen('t.txt', 'w')\n",
    "gen.js": "// @input a.json\n// writes: dist/, b.json\n// Output: a table of the results\n",
    "noted.py": "# inputs: a b\n# outputs: c\n",
    "bin/run.py": "import os, near\nfrom pkg import mod\nopen('in.csv')\n",
    "bin/near.py": "import near\nif __name__ == '__main__':\n    open('never', 'w')\n",
    "pkg/__init__.py": "",
    "pkg/mod.py": "from . import other\n",
    "pkg/other.py": "from .mod import x\n",
    "pkg/__main__.py": "open('m.txt', 'w')\n",
    "broken.py": "def (",
}


def infer(command, files=FILES):
    return infer_access(command, files, files.get)


@pytest.mark.parametrize(
    ("command", "reads", "writes"),
    [
        ("prog <a >b 2>c >>d 2>&1 >/dev/null >&2", "a", "b c d"),
        ("cat > a <<'EOF'\ncat no > never\nEOF\ncat b", "b", "a"),
        ("cat a | sort -k 2 -o b && wc -l c; head -n 5 d || tail -n5 e", "a c d e", "b"),
        ("(cd x && cat ../a ./b); cat c; cd /tmp; cat d", "a x/b c", ""),
        ("cd $X; cat a", "", ""),
        ("A=1 timeout 5 bash -euo pipefail -c 'cd x; cat a > b'; cat c", "x/a c", "x/b"),
        ("echo a.txt '>' b.txt; printf %s c.txt; mkdir -p d/e # > f", "", ""),
        ("grep -o a.txt b; grep -e c.txt d; sed s/a.b/c/ e; awk -F , '{print}' f; jq -e .a g", "b d e f g", ""),
        ("sed -i.before -e s/a/b/ a", "a", "a"),
        ("cp a b; cp c d/; mv e f; cp -r g h; cp i j k", "a c e g/ i j", "b d/c e f h/ k/i k/j"),
        ("mkdir out; cp a out; rm -rf build Makefile *.o; touch t; tee -a u", "a", "out/a build/ Makefile *.o t u"),
        ("if [ -f a ]; then test -d b; fi; [[ x > y ]]; echo $((1 > 2))", "a b/", ""),
        ("prog --input a.csv --output=b.csv -o json --out-dir c v1.2 d/e.txt", "a.csv d/e.txt", "b.csv c/"),
        ('cat $A "$B/c" `d` $(e f) /etc/g ../h ~/i; curl https://x.invalid/j.txt', "", ""),
        ("echo > a; cat a; echo >> b; cat b; sort c > c", "b c", "a b c"),
        ("cat a > t; mv t b", "a", "b"),
        ("sh build.sh", "build.sh out/a", "out/b"),
        ("./tool; python broken.py; python later.py", "tool broken.py later.py", "t.txt"),
        ("node gen.js; cat b.json", "gen.js a.json", "dist/ b.json"),
        ("cd x && python ../noted.py", "noted.py a b", "c"),
        ("python3 -u bin/run.py", "bin/run.py bin/near.py pkg/__init__.py pkg/mod.py pkg/other.py in.csv", ""),
        ("python -m pkg", "pkg/__init__.py pkg/__main__.py", "m.txt"),
        (
            "python -c 'import json, later, pkg.new'",
            "later.py later/__init__.py pkg/__init__.py pkg/new.py pkg/new/__init__.py",
            "",
        ),
        ("""python -c "p = Path('d') / 'a'; p.write_text(p.read_text()); open('b', mode='a')" """, "d/a", "d/a b"),
        ("python - <<EOF\nopen('a', 'w'); open('a'); open(x); open('b', mode)\nEOF", "", "a"),
    ],
)
def test_what_a_command_reads_and_writes(command, reads, writes):
    assert [set(found) for found in infer(command)] == [set(reads.split()), set(writes.split())]


def test_surer_sources_have_more_confidence():
    reads, _ = infer("python noted.py <r; cat k; prog --input o.txt Makefile g.txt; python -c 'import later'")
    ranked = [reads[path] for path in ("a", "r", "k", "o.txt", "Makefile", "g.txt", "later.py")]
    assert [1, *ranked, 0] == sorted({1, *ranked, 0}, reverse=True)


@pytest.mark.parametrize(
    "text",
    [
        "cat 'a",
        "(" * 50_000,
        "${" * 50_000,
        "1" * 100_000,
        "1+" * 50_000 + "1",
        "x = x\nopen(x)",
        "\0\ud800",
        "a " * 10**6,
    ],
    ids=range(8),
)
def test_odd_input_is_no_error(text):
    for command in (text, "sh s", "python s"):
        infer(command, {"s": text})


def test_random_commands_give_only_paths_in_the_repository():
    words = [*shlex.split("cp mv cd sh python sed uniq [ -c -m -t -o -f -- - .. . / a b/ <<"), *"><();'\"\\$\n"]
    rng = random.Random(0)
    for _ in range(5000):
        reads, writes = infer(" ".join(rng.choices(words, k=rng.randrange(9))))
        assert not any(path.startswith(("/", "../", "./")) for path in reads | writes)


def test_a_long_chain_of_imports_is_followed():
    files = {f"m{n}.py": f"import m{n + 1}" for n in range(2000)}
    assert "m400.py" in infer("python m0.py", files)[0]
