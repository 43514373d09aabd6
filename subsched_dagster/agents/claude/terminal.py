"""Works out what a terminal shows, since a program that redraws only changed cells leaves letters out of its output."""

import re

# So wide that neither a link nor a token wraps.
COLUMNS, ROWS = 2000, 50
# These draw nothing, but pyte prints some of them and raises on others.
_PRIVATE_SEQUENCE = re.compile(rb"\x1b\[[<=>?][0-?]*[ -/]*[@-~]")


def screen_after(output: bytes) -> str:
    """Return the text that a terminal would show after this output."""
    import pyte  # slow to import, and only a login needs it

    screen = pyte.Screen(COLUMNS, ROWS)
    pyte.ByteStream(screen).feed(_PRIVATE_SEQUENCE.sub(b"", output))
    # Not `screen.display`, which raises once half of a wide character is drawn over.
    rows = ("".join(screen.buffer[y][x].data for x in range(COLUMNS)).rstrip() for y in range(ROWS))
    return "\n".join(rows).rstrip()
