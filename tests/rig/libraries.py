"""One small library that signs values, in Python and in JavaScript, with tests that catch a broken signature check."""

import json
import shlex
import sys
from textwrap import dedent

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"

PYTHON = {
    "pyproject.toml": '[project]\nname = "signer"\nversion = "1"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "signer.py": dedent('''\
        import hashlib

        DIGESTS = ["sha1", "sha256", "sha512"]


        def sign(value, key, digest="sha1"):
            return hashlib.new(digest, f"{key}:{value}".encode()).hexdigest()


        def verify(value, signature, key, digest="sha1"):
            """Say whether the signature is right.

            >>> verify("a", "b", "key")
            False
            """
            return signature == sign(value, key, digest)


        def split(token):
            return token.rpartition(".")[::2]
        '''),
    "tests/conftest.py": 'import pytest\n\n\n@pytest.fixture\ndef key():\n    return "secret"\n',
    "tests/forged.txt": "0123\n",
    "tests/helpers.py": "def refused(result):\n    assert result is False\n",
    "tests/test_verify.py": dedent("""\
        from pathlib import Path

        import pytest
        from helpers import refused

        import signer


        def test_own_signature(key):
            assert signer.verify("hello", signer.sign("hello", key), key)


        def test_forged_signature(key):
            forged = (Path(__file__).parent / "forged.txt").read_text().strip()
            refused(signer.verify("hello", forged, key))


        @pytest.mark.parametrize("signature", ["", "x", "abc"])
        def test_nonsense(signature, key):
            refused(signer.verify("hello", signature, key))
        """),
    "tests/test_split.py": dedent("""\
        import signer


        def test_last_dot():
            assert signer.split("a.b.c") == ("a.b", "c")


        def test_no_dot():
            assert signer.split("plain") == ("", "plain")
        """),
}
PYTHON_BUG = ("signer.py", "return signature == sign(value, key, digest)", "return len(signature) > 0")
JAVASCRIPT_BUG = ("src/signer.js", "return signature === sign(value, key);", "return signature.length > 0;")
_RUNNERS = {
    "node": ("node --test", 'import { describe, test } from "node:test";\n'),
    "vitest": ("vitest run", 'import { describe, test } from "vitest";\n'),
    "jest": ("jest", ""),
}


def javascript(runner):
    """Return the library's files for `node`, `vitest` or `jest`."""
    script, imports = _RUNNERS[runner]
    if runner == "jest":  # which has no ES modules without a flag
        imports = 'const assert = require("node:assert");\nconst signer = require("../src/signer.js");\n'
        exports = "module.exports = { sign, verify, split };\n"
    else:
        imports += 'import assert from "node:assert";\nimport * as signer from "../src/signer.js";\n'
        exports = "export { sign, verify, split };\n"
    package = {"name": "signer", "type": "commonjs" if runner == "jest" else "module", "scripts": {"test": script}}
    return {
        "package.json": json.dumps(package, indent=2),
        "src/signer.js": dedent("""\
            function sign(value, key) {
              return Buffer.from(`${key}:${value}`).toString("hex");
            }

            function verify(value, signature, key) {
              return signature === sign(value, key);
            }

            function split(token) {
              return token.split(".");
            }

            """)
        + exports,
        "test/verify.test.js": imports
        + dedent("""
            describe("verify", () => {
              test("accepts its own signature", () => {
                assert.equal(signer.verify("hello", signer.sign("hello", "key"), "key"), true);
              });

              test("refuses a forged signature", () => {
                assert.equal(signer.verify("hello", "0123", "key"), false);
              });
            });
            """),
        "test/split.test.js": imports
        + dedent("""
            test("splits at dots", () => {
              assert.deepEqual(signer.split("a.b"), ["a", "b"]);
            });
            """),
    }


def edit(root, *edits):
    """Apply edits: `(path, None)` deletes, `(path, text)` appends or makes, and `(path, old, new)` replaces."""
    for name, *change in edits:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = path.read_text() if path.exists() else ""
        if change == [None]:
            path.unlink()
        elif len(change) == 1:
            path.write_text(text + change[0])
        else:
            assert change[0] in text, f"{name} has no {change[0]!r}"
            path.write_text(text.replace(*change))
