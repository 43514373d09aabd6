"""The `merge` section of `subsched.yaml`. It merges nothing without `--allow-merge`."""

from typing import Literal

from subsched_dagster.config.fields import Positive, Section

Method = Literal["squash", "merge", "rebase"]


class Merge(Section):
    when: Literal["never", "approved", "proven", "gated"] = "never"
    """What a grant with `--allow-merge` merges unasked. Each value includes those before it."""
    method: Method | None = None
    """By default, one that the repository allows."""
    batch: Positive = 8
    """The most changes that are gated together."""
