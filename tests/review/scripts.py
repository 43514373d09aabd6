"""A scripted agent that acts by stage."""

import json

from tests.rig.site import WRITE_A_FILE

WRITE_A_PLAN = r"printf 'Plan %s\n\n## Files\n\n- planned.txt\n' $CALL > .ai/plans/$SUBSCHED_TASK.md"
MULTI_STAGE = {"workflow": {"mode": "multi-stage"}, "execution": {"pr_review_enabled": True}}


def verdict(word, *findings):
    return f"echo '{json.dumps({'verdict': word, 'summary': f'So: {word}', 'findings': findings})}'"


APPROVE, REJECT = verdict("APPROVE"), verdict("REQUEST_CHANGES", "Mind the gap")


def first(once, then):
    """For each stage, `once` the first time and `then` after that."""
    return f'if mkdir "$OUT/$SUBSCHED_TASK-$SUBSCHED_STAGE" 2>/dev/null; then {once}; else {then}; fi'


def by_stage(site, name="scripted", priority=100, **scripts):
    usual = {"planning": WRITE_A_PLAN, "plan_review": APPROVE, "implementation": WRITE_A_FILE, "pr_review": APPROVE}
    usual["revision"] = "echo $CALL >> revised-$SUBSCHED_TASK.txt; echo Revised it"
    cases = " ".join(f"{stage}) {script};;" for stage, script in (usual | scripts).items())
    site.agent(
        f'echo $SUBSCHED_STAGE >> "$OUT/$SUBSCHED_TASK.stages"; case $SUBSCHED_STAGE in {cases} esac',
        name,
        priority=priority,
    )


def stages(site, key=1):
    return (site.scratch / f"{key}.stages").read_text().split()


def last_prompt(site, key=1):
    return site.prompt(key, len(site.calls(key)))


def settle(site):
    site.poll()
    return site.drain()
