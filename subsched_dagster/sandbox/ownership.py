"""Which user a container runs as."""

import os
import stat
from pathlib import Path
from typing import NamedTuple


class User(NamedTuple):
    uid: int
    gid: int

    def __str__(self) -> str:
        return f"{self.uid}:{self.gid}"


UNPRIVILEGED = User(65532, 65532)

# Only a sandbox nests folders deeper, so it owns them already; walking them could overflow the stack.
MAX_DEPTH = 200


def user_for(workspace: Path) -> User:
    """The operator, unless that is root, as whom Claude Code refuses to work. Then another gets the workspace."""
    if os.geteuid() != 0:
        return User(os.geteuid(), os.getegid())
    _hand_over(workspace, UNPRIVILEGED)
    return UNPRIVILEGED


def _hand_over(workspace: Path, user: User) -> None:
    # Names are taken relative to an open folder, so no link is followed, even one that appears meanwhile.
    for path, folders, files, folder in os.fwalk(workspace):
        for name in (".", *folders, *files):
            found = os.stat(name, dir_fd=folder, follow_symlinks=False)
            # A file with a second name is also some other folder's file.
            shared = found.st_nlink > 1 and not stat.S_ISDIR(found.st_mode)
            if (found.st_uid, found.st_gid) != user and not shared:
                os.chown(name, *user, dir_fd=folder, follow_symlinks=False)
        if path.count(os.sep) > MAX_DEPTH:
            folders.clear()
