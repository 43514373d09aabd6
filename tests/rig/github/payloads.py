"""The JSON that GitHub sends for each kind of object."""

import zlib

from .state import LOGIN, Pull

LONG_AGO = "2020-01-01T00:00:00Z"

# Required by the schema and read by no one.
USER_LINKS = "avatar followers following gists starred subscriptions organizations repos events received_events"
REPOSITORY_LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors deployments downloads
    events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels languages merges
    milestones notifications pulls releases stargazers statuses subscribers subscription svn tags teams trees
"""


def _links(url, names):
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _all(names, value):
    return dict.fromkeys(names.split(), value)


def timestamp(moment):
    return moment and moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class Payloads:
    def __init__(self, url, state, discussion):
        self.url = url
        self.discussion = discussion
        self.state = state

    def user(self, login=LOGIN):
        url = f"{self.url}/users/{login}"
        return {
            **_links(url, USER_LINKS),
            "login": login,
            "id": zlib.crc32(login.encode()),
            "node_id": f"U_{login}",
            "gravatar_id": "",
            "url": url,
            "html_url": f"{self.url}/{login}",
            "type": self._kind(login),
            "site_admin": False,
        }

    def _kind(self, login):
        if login.endswith("[bot]"):
            return "Bot"
        return "Organization" if login == self.state.owner != LOGIN else "User"

    def authorship(self, login):
        return {"user": self.user(login), "author_association": "MEMBER" if login in self.state.writers else "NONE"}

    def viewer(self):
        return {
            **self.user(),
            **_all("name company blog location email hireable bio", None),
            **_all("public_repos public_gists followers following private_gists", 0),
            **_all("total_private_repos owned_private_repos disk_usage collaborators", 0),
            **_all("created_at updated_at", LONG_AGO),
            "user_view_type": "private",
            "two_factor_authentication": True,
        }

    def repository(self):
        repo = self.state.repo
        url = f"{self.url}/repos/{repo}"
        return {
            **_links(url, REPOSITORY_LINKS),
            **_all("description mirror_url homepage language license", None),
            **_all("forks forks_count stargazers_count watchers watchers_count size", 0),
            **_all("open_issues open_issues_count subscribers_count network_count", 0),
            **_all("fork has_projects has_wiki has_pages has_discussions archived disabled", False),
            **_all("pushed_at created_at updated_at", LONG_AGO),
            "id": self.state.id,
            "node_id": f"R_{self.state.id}",
            "name": repo.split("/")[1],
            "full_name": repo,
            "owner": self.user(self.state.owner),
            "private": True,
            "has_issues": True,
            "url": url,
            "html_url": f"{self.url}/{repo}",
            "clone_url": f"{self.url}/{repo}.git",
            "ssh_url": f"git@github.invalid:{repo}.git",
            "default_branch": self.state.git.default_branch,
        }

    def issue(self, item):
        repository = f"{self.url}/repos/{item.repo}"
        url = f"{repository}/issues/{item.number}"
        data = {
            **self._shared(item),
            **_links(url, "labels comments events"),
            "url": url,
            "repository_url": repository,
            "state_reason": item.state_reason,
            "comments": len(self.discussion.comments(item)),
        }
        if isinstance(item, Pull):
            return data | {"draft": item.draft, "pull_request": self._pull_marker(item)}
        summary = {
            "blocked_by": sum(other.state == "open" for other in item.blocked_by),
            "blocking": sum(other.state == "open" for other in item.blocking),
            "total_blocked_by": len(item.blocked_by),
            "total_blocking": len(item.blocking),
        }
        total, completed = len(item.sub_issues), sum(child.state == "closed" for child in item.sub_issues)
        children = {"total": total, "completed": completed, "percent_completed": 100 * completed // (total or 1)}
        return data | {"issue_dependencies_summary": summary, "sub_issues_summary": children}

    def listed_pull(self, pull):
        marker = self._pull_marker(pull)
        links = _links(marker["url"], "commits review_comments review_comment comments statuses")
        links["issue_url"] = f"{self.url}/repos/{pull.repo}/issues/{pull.number}"
        hrefs = links | {"self": marker["url"], "html": marker["html_url"]}
        return {
            **self._shared(pull),
            **marker,
            **links,
            "node_id": f"PR_{pull.id}",
            "_links": {name.removesuffix("_url"): {"href": href} for name, href in hrefs.items()},
            "head": self._branch(pull.head, pull.head_sha),
            "base": self._branch(pull.base, pull.base_sha),
            "draft": pull.draft,
            "auto_merge": None,
        }

    def pull(self, pull):
        mergeable = self.state.git.mergeable(pull.base_sha, pull.head_sha) if pull.state == "open" else None
        return {
            **self.listed_pull(pull),
            **self.state.git.changes(pull.base_sha, pull.head_sha),
            "merged": pull.merged,
            "merged_by": self.user() if pull.merged else None,
            "mergeable": mergeable,
            "merge_commit_sha": pull.merge_commit,
            "mergeable_state": {True: "clean", False: "dirty", None: "unknown"}[mergeable],
            "comments": len(self.discussion.comments(pull)),
            "review_comments": len(self.discussion.line_comments(pull)),
            "maintainer_can_modify": False,
        }

    def _shared(self, item):
        return {
            "id": item.id,
            "node_id": f"I_{item.id}",
            "html_url": self.html_url(item),
            "number": item.number,
            "state": item.state,
            "title": item.title,
            "body": item.body,
            **self.authorship(item.author),
            "labels": [self._label(item.repo, name) for name in item.labels],
            "assignees": [],
            "milestone": None,
            "locked": False,
            "created_at": timestamp(item.created_at),
            "updated_at": timestamp(item.updated_at),
            "closed_at": timestamp(item.closed_at),
        }

    def html_url(self, item):
        return f"{self.url}/{item.repo}/{'pull' if isinstance(item, Pull) else 'issues'}/{item.number}"

    def _pull_marker(self, pull):
        page = self.html_url(pull)
        return {
            "url": f"{self.url}/repos/{pull.repo}/pulls/{pull.number}",
            "html_url": page,
            "diff_url": f"{page}.diff",
            "patch_url": f"{page}.patch",
            "merged_at": timestamp(pull.closed_at) if pull.merged else None,
        }

    def _branch(self, name, sha):
        owner = self.state.owner
        return {
            "label": f"{owner}:{name}",
            "ref": name,
            "sha": sha,
            "user": self.user(owner),
            "repo": self.repository(),
        }

    def _label(self, repo, name):
        identity = zlib.crc32(name.lower().encode())
        return {
            "id": identity,
            "node_id": f"LA_{identity}",
            "url": f"{self.url}/repos/{repo}/labels/{name}",
            "name": name,
            "description": None,
            "color": "ededed",
            "default": False,
            "archived_by": None,
            "archived_at": None,
        }
