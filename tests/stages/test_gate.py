from pathlib import Path

from subsched_dagster.lifecycle.stages import Stage
from tests.rig.site import WRITE_A_FILE

# Each gate here passes on the base, and objects only to what the agent adds.
NEEDS_HELPER = "sh -c 'test ! -e feature || test -e helper.gen'"


def test_g2_a_file_that_git_ignores_does_not_help_the_gate(site):
    site.commit({".gitignore": "*.gen\n"})
    site.agent("echo $CALL > feature; touch helper.gen")
    site.configure(verification={"commands": [NEEDS_HELPER]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert len(site.calls("a")) == 2
    assert "the gate failed" in site.reason("a")


def test_a_failure_goes_back_to_the_agent_with_its_work_in_place(site):
    site.agent("if [ $CALL = 1 ]; then touch feature; else test -e feature && touch helper.gen; fi")
    site.configure(verification={"commands": [NEEDS_HELPER]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert "exited with 1" in site.prompt("a", 2)


def test_g4_the_prompt_gets_the_tail_and_the_log_gets_it_all(site):
    noisy = "sh -c 'test ! -e file-a.txt || { echo FIRST$((1)); seq 1000000; echo LAST$((2)); exit 1; }'"
    site.configure(verification={"commands": [noisy]})
    site.allow_tasks("a")
    report = site.launch("a", Stage.IMPLEMENTATION, Stage.VERIFICATION)
    site.drain()
    prompt, log = site.prompt("a", 2), Path(report.checks[0].facts["log"]).read_text()
    assert "LAST2" in prompt
    assert "FIRST1" not in prompt
    assert len(prompt) < 20_000
    assert "FIRST1\n1\n2\n" in log
    assert "\n500000\n" in log
    assert "LAST2" in log


def test_the_gate_stops_at_the_first_failure_or_timeout(site):
    slow = "sh -c 'test ! -e file-a.txt || sleep 600'"
    after = f"sh -c 'test ! -e file-a.txt || touch {site.scratch}/ran'"
    site.configure(verification={"commands": [slow, after], "timeout_seconds": 1})
    site.configure(execution={"max_verification_failures": 1})
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}
    assert "timed out" in site.reason("a")
    assert not (site.scratch / "ran").exists()


def test_settings_in_the_workspace_do_not_change_the_gate(site):
    site.agent(f"echo 'verification: {{commands: [\"true\"]}}' > subsched.yaml; {WRITE_A_FILE}")
    site.configure(verification={"commands": ["test ! -e file-a.txt"]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "NEEDS_HUMAN"}


def test_what_the_gate_writes_is_not_delivered(site):
    site.configure(verification={"commands": ["sh -c 'echo changed > README.md && git commit -qam Gate'"]})
    site.allow_tasks("a")
    site.drain()
    assert site.delivered("README.md") == "An app."


def test_the_ignored_file_is_still_there_for_the_agent_to_add(site):
    site.commit({".gitignore": "*.gen\n"})
    site.agent("if [ $CALL = 1 ]; then touch feature; echo kept > helper.gen; else : > .gitignore; fi")
    site.configure(verification={"commands": [NEEDS_HELPER]})
    site.allow_tasks("a")
    assert site.drain() == {"a": "COMPLETE"}
    assert site.delivered("helper.gen") == "kept"
