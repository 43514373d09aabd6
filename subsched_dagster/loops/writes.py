"""Shares out the writes that the forge allows, so that what a person waits for is the last to be held back."""

from datetime import datetime, timedelta

from subsched_dagster.project import Project

MAX_WRITES = 10
"""The most comments of one kind that one poll writes."""
_KEPT_FROM_ANSWERS, _KEPT_FROM_STATUS = 40, 140
_NOTICE_PACE, _NOTICES_AT_ONCE = timedelta(minutes=1), 30


def may_answer(project: Project) -> bool:
    """Say whether a hold or a reply may be written now. The rest of the hour's writes are for pull requests."""
    return project.forge.spare_writes() > _KEPT_FROM_ANSWERS


def may_write_status(project: Project) -> bool:
    return project.forge.spare_writes() > _KEPT_FROM_STATUS


def take_notice(project: Project) -> bool:
    """Say whether an issue that only waits may be told so now, and count that. A backlog can have thousands."""
    memo = f"notices:{project.settings.forge.api_url}"
    with project.store.write() as ledger:
        paid_until = max(datetime.fromisoformat(ledger.memo(memo) or ledger.now.isoformat()), ledger.now)
        if may := paid_until - ledger.now <= _NOTICE_PACE * (_NOTICES_AT_ONCE - 1):
            ledger.put_memo(memo, (paid_until + _NOTICE_PACE).isoformat())
    return may
