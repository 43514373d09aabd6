import base64
import gzip
import os
import subprocess

import httpx
import pytest
from githubkit import GitHub
from githubkit.exception import GraphQLFailed, RateLimitExceeded, RequestFailed

from tests.rig.github import GitHubDouble

REPO = ("acme", "app")
QUERY = """query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) {
    issue(number: $number) { title body createdAt lastEditedAt author { login } editor { login } } } }"""


@pytest.fixture
def hub(tmp_path):
    with GitHubDouble(tmp_path / "github") as double:
        yield double


@pytest.fixture
def api(hub):
    with GitHub(hub.token, base_url=hub.url, http_cache=False, auto_retry=False, trust_env=False) as client:
        yield client.rest


def refusal(call, *args, **kwargs):
    with pytest.raises(RequestFailed) as caught:
        call(*args, **kwargs)
    return caught.value.response


def git(token, cwd, *args):
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    settings = [
        f"http.extraHeader=Authorization: Basic {basic}",
        "user.name=operator",
        "user.email=operator@example.com",
    ]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    command = ["git", *(part for setting in settings for part in ("-c", setting)), *args]
    return subprocess.run(command, cwd=cwd, env=env, check=True, capture_output=True, text=True).stdout.strip()


def test_only_the_token_gets_in(hub, api, tmp_path):
    user = api.users.get_authenticated()
    assert user.parsed_data.login == "maintainer"
    assert user.headers["x-oauth-scopes"] == "repo, workflow"
    assert api.repos.get("ACME", "App").parsed_data.permissions.push
    assert refusal(api.repos.get, "acme", "other").status_code == 404
    assert httpx.get(f"{hub.url}/user", headers={"authorization": "token wrong"}, trust_env=False).status_code == 401
    with pytest.raises(subprocess.CalledProcessError):
        git("wrong", tmp_path, "ls-remote", hub.clone_url)
    assert hub.requests[-1].status == 401


def test_a_thousand_issues_come_in_pages_with_pull_requests_among_them(hub, api):
    for index in range(1050):
        hub.add_issue(f"Task {index}", body=None, labels=["AI-Ready"])
    hub.add_pull("topic", "A change", "")
    first = api.issues.list_for_repo(*REPO)
    assert [bool(issue.pull_request) for issue in first.parsed_data] == [True] + [False] * 29
    assert "/repositories/" in first.headers["link"]
    assert "last" not in first.headers["link"]
    found = api.paginate(api.issues.list_for_repo, owner="acme", repo="app", labels="ai-ready", per_page=500)
    assert [issue.number for issue in found] == list(range(1050, 0, -1))
    assert len(hub.requests) == 1 + 11


def test_an_etag_holds_until_something_changes(hub, api):
    number = hub.add_issue("One")
    before = api.issues.list_for_repo(*REPO)
    assert "link" not in before.headers
    headers = {"if-none-match": before.headers["etag"]}
    same = api.issues.list_for_repo(*REPO, headers=headers)
    assert same.status_code == 304
    assert same.headers["x-ratelimit-remaining"] == before.headers["x-ratelimit-remaining"]
    hub.edit_issue(number, body="More")
    after = api.issues.list_for_repo(*REPO, headers=headers)
    assert after.parsed_data[0].updated_at > before.parsed_data[0].updated_at


def test_dependencies_cross_repositories_and_go_with_a_deleted_issue(hub, api):
    first, foreign = hub.add_issue("First"), hub.add_foreign_issue("acme/lib", 1)
    second = hub.add_issue("Second", blocked_by=[first, foreign])
    hub.close_issue(foreign, "not_planned")
    blockers = api.issues.list_dependencies_blocked_by(*REPO, second).parsed_data
    assert [(issue.repository_url[-3:], issue.state_reason) for issue in blockers] == [
        ("app", None),
        ("lib", "not_planned"),
    ]
    assert api.issues.list_dependencies_blocking(*REPO, first).parsed_data[0].number == second
    hub.delete_issue(first)
    summary = api.issues.get(*REPO, second).parsed_data.issue_dependencies_summary
    assert summary.blocked_by == 0
    assert summary.total_blocked_by == 1
    assert [refusal(api.issues.get, *REPO, number).status_code for number in (first, 99)] == [410, 404]


def test_a_pull_request_follows_real_pushes(hub, api, tmp_path):
    work = tmp_path / "work"
    number = hub.add_pull("topic", "A change", "")
    git(hub.token, tmp_path, "clone", "-b", "topic", hub.clone_url, "work")
    (work / "large").write_bytes(os.urandom(2_000_000))  # above git's buffer, so it is sent in chunks
    git(hub.token, work, "add", ".")
    git(hub.token, work, "commit", "-m", "Add a large file\n\nWith a reason.")
    hub.fail(502, match="git-receive-pack", after_effect=True)
    with pytest.raises(subprocess.CalledProcessError):
        git(hub.token, work, "push")
    assert hub.requests[-1].headers["transfer-encoding"] == "chunked"
    assert api.pulls.get(*REPO, number).parsed_data.head.sha == git(hub.token, work, "rev-parse", "HEAD")
    assert hub.messages("topic")[0] == "Add a large file\n\nWith a reason."
    git(hub.token, work, "push", "origin", ":topic")
    assert hub.tip("topic") is None
    assert hub.pulls[number].state == "closed"


def test_git_bodies_may_be_compressed(hub):
    reply = httpx.post(
        f"{hub.clone_url}/git-upload-pack",
        content=gzip.compress(f"0032want {hub.tip('main')}\n00000009done\n".encode()),
        headers={"content-encoding": "gzip", "content-type": "application/x-git-upload-pack-request"},
        auth=("x-access-token", hub.token),
        trust_env=False,
    )
    assert b"PACK" in reply.content


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"head": "acme:taken"}, "already exists"),
        ({"head": "absent"}, "'field': 'head'"),
        ({"head": "main"}, "No commits between"),
        ({"body": "x" * 65_537}, "body is too long"),
        ({"title": "x" * 257}, "title is too long"),
    ],
)
def test_bad_pull_requests_are_refused(hub, api, fields, error):
    hub.add_pull("taken", "First", "")
    hub.commit("topic", {"a": "1"})
    reply = refusal(api.pulls.create, *REPO, **{"title": "Second", "head": "topic", "base": "main"} | fields)
    assert reply.status_code == 422
    assert error in str(reply.json()["errors"])


def test_a_closed_pull_request_keeps_its_head_until_reopened(hub, api):
    number = hub.add_pull("topic", "A change", "")
    old = api.pulls.update(*REPO, number, state="closed", title="Renamed").parsed_data.head.sha
    new = hub.commit("topic", {"a": "1"})
    assert api.pulls.list(*REPO).json() == []
    (listed,) = api.pulls.list(*REPO, state="all", head="acme:topic").json()
    assert listed["title"] == "Renamed"
    assert listed["head"]["sha"] == old
    assert "merged" not in listed
    hub.reopen_pull(number)
    assert api.pulls.get(*REPO, number).parsed_data.head.sha == new


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_merging_closes_the_issues_named_with_a_keyword(hub, api, method):
    for index in range(6):
        hub.add_issue(f"Task {index}")
    hub.commit("topic", {"src/a": "1"}, "fix: #1\n\nFixes ACME/app#2, #5 and prefix #6")
    hub.commit("main", {"b": "2"})
    number = hub.add_pull("topic", "A change", f"CLOSES: #3, resolved {hub.url}/acme/app/issues/4, fixes acme/lib#5")
    hub.merge(number, method, delete_branch=True)
    assert [issue.number for issue in hub.issues.values() if issue.state == "open"] == [5, 6]
    assert hub.read("main", "src/a") == "1"
    assert hub.read("main", "b") == "2"
    assert hub.read("topic", "b") is None
    assert len(hub.messages("main")) == {"merge": 4, "squash": 3}[method]
    assert api.pulls.get(*REPO, number).parsed_data.merged


def test_keywords_wait_for_the_default_branch(hub):
    by_commit, by_body = hub.add_issue("One"), hub.add_issue("Two")
    hub.commit("next", {"a": "1"})
    hub.commit("topic", {"b": "2"}, f"Fixes #{by_commit}")
    hub.merge(hub.add_pull("topic", "A change", f"Fixes #{by_body}", base="next"))
    assert [issue.state for issue in hub.issues.values()] == ["open", "open"]
    hub.merge(hub.add_pull("next", "Release", ""))
    assert [issue.state for issue in hub.issues.values()] == ["closed", "open"]


def test_faults_and_callbacks(hub, api):
    hub.fail(403, times=None, match="GET /user", headers={"Retry-After": 7})
    for _ in range(2):
        with pytest.raises(RateLimitExceeded) as caught:
            api.users.get_authenticated()
        assert caught.value.retry_after.total_seconds() == 7
    hub.heal()
    api.users.get_authenticated()

    seen = []
    hub.commit("topic", {"a": "1"})
    hub.on("POST /repos/acme/app/pulls", lambda: seen.append(len(hub.pulls)))
    hub.fail(503, match="POST")
    hub.fail(502, match="POST", after_effect=True)
    replies = [refusal(api.pulls.create, *REPO, title="A change", head="topic", base="main") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [503, 502, 422]
    assert seen == [1]


def test_a_reply_that_github_could_not_send_fails_the_test(hub, api):
    hub.close_issue(hub.add_issue("One"), reason="bored")
    assert refusal(api.issues.get, *REPO, 1).status_code == 500
    with pytest.raises(AssertionError, match="state_reason"):
        hub.close()


def test_an_issue_remembers_who_labelled_and_edited_it(hub, api):
    number = hub.add_issue("One", None, author="outsider", labelled_by="reviewer")
    client = GitHub(hub.token, base_url=hub.url, http_cache=False, auto_retry=False, trust_env=False)
    variables = {"owner": "acme", "name": "app", "number": number}
    hub.edit_issue(number, title="Two", by="outsider")
    issue = client.graphql(QUERY, variables)["repository"]["issue"]
    assert issue["body"] == ""
    assert issue["editor"] is None
    assert issue["author"] == {"login": "outsider"}
    hub.set_labels(number, [])
    hub.edit_issue(number, body="More", by="outsider")
    events = api.issues.list_events(*REPO, number).json()
    seen = [(event["event"], event["actor"]["login"]) for event in events]
    assert seen == [("labeled", "reviewer"), ("renamed", "outsider"), ("unlabeled", "maintainer")]
    issue = client.graphql(QUERY, variables)["repository"]["issue"]
    times = [issue["createdAt"], *(event["created_at"] for event in events), issue["lastEditedAt"]]
    assert times == sorted(set(times))
    with pytest.raises(GraphQLFailed):
        client.graphql(QUERY, variables | {"number": 99})
    for login, level in (("reviewer", "write"), ("outsider", "read")):
        assert api.repos.get_collaborator_permission_level(*REPO, login).parsed_data.permission == level


def test_comments_and_reviews(hub, api):
    pull = hub.add_pull("topic", "A change")
    ours = api.issues.create_comment(*REPO, pull, body="First").parsed_data.id
    hub.comment(pull, "Second", by="outsider")
    api.issues.update_comment(*REPO, ours, body="Edited")
    assert [(each.author, each.body) for each in hub.comments(pull)] == [
        ("maintainer", "Edited"),
        ("outsider", "Second"),
    ]
    assert refusal(api.issues.update_comment, *REPO, ours, body="x" * 65_537).status_code == 422
    hub.delete_comment(ours)
    assert refusal(api.issues.update_comment, *REPO, ours, body="Gone").status_code == 404
    assert len(api.issues.list_comments(*REPO, pull).parsed_data) == 1
    review = hub.review(pull, comments=[("a.py", 3, "Rename this"), ("b.py", None, "Split this")])
    hub.review(pull, "PENDING")
    assert ["submitted_at" in each for each in api.pulls.list_reviews(*REPO, pull).json()] == [True, False]
    comments = api.pulls.list_review_comments(*REPO, pull).parsed_data
    assert [(each.pull_request_review_id, each.line) for each in comments] == [(review, 3), (review, None)]


def test_ci_results_belong_to_a_commit(hub, api):
    sha = hub.commit("topic/one", {"a": "1"})
    hub.check("topic/one", "tests", None)
    hub.check(sha, "tests", log="It broke")
    [run] = api.checks.list_for_ref(*REPO, "topic/one").parsed_data.check_runs
    assert run.conclusion == "failure"
    assert run.app.slug == "github-actions"
    logs = f"{hub.url}/repos/acme/app/actions/jobs/{run.id}/logs"
    moved = httpx.get(logs, headers={"authorization": f"token {hub.token}"}, trust_env=False)
    assert moved.status_code == 302
    assert httpx.get(moved.headers["location"], trust_env=False).text == "It broke"
    assert api.repos.get_combined_status_for_ref(*REPO, sha).parsed_data.state == "pending"
    hub.commit_status("topic/one", "lint", "error")
    assert api.repos.get_combined_status_for_ref(*REPO, sha).parsed_data.state == "failure"
    hub.commit("topic/one", {"a": "2"})
    assert api.checks.list_for_ref(*REPO, "topic/one").parsed_data.total_count == 0


def test_a_stack_is_retargeted_after_a_rebase_merge(hub, api):
    first = hub.commit("lower", {"a": "1"})
    hub._git.git("branch", "upper", "lower")
    hub.commit("upper", {"b": "1"})
    lower, upper = hub.add_pull("lower", "Lower"), hub.add_pull("upper", "Upper", base="lower")
    assert hub.changed_files(upper) == ["b"]
    assert hub.merge(lower, method="rebase") == hub.tip("main") != first
    assert refusal(api.pulls.update, *REPO, upper, base="missing").status_code == 422
    assert refusal(api.pulls.update, *REPO, lower, base="upper").status_code == 422
    assert api.pulls.update(*REPO, upper, base="main").parsed_data.mergeable is True
    assert hub.changed_files(upper) == ["a", "b"]
    hub.commit("main", {"b": "2"})
    assert api.pulls.get(*REPO, upper).parsed_data.mergeable is False
