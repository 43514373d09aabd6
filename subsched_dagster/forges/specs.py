"""Makes specs of manifest entries and of issues' text, with their edges and the files that they use."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from subsched_dagster.config.manifest import Manifest, ManifestTask
from subsched_dagster.config.settings import Settings
from subsched_dagster.graph.commands import infer_access
from subsched_dagster.graph.issue_text import read_issue
from subsched_dagster.lifecycle.spec import Policy, Spec
from subsched_dagster.text import inert, one_line
from subsched_dagster.workspace.tree import Tree

Access = tuple[dict[str, float], dict[str, float]]
DECLARED, LISTED_IN_TEXT = 1.0, 0.9
HOW_TO_DEPEND = "write `Blocked by #N` or `Blocked by owner/repo#N` on a line of its own, in the issue that waits"
_read_issue = lru_cache(maxsize=16384)(read_issue)  # each poll brings every open issue, and few have changed


def issue_spec(
    key: str, title: str, body: str | None, url: str | None, labels: Iterable[str], repo: str | None
) -> Spec:
    """Return an issue's spec, with the dependencies and the files that its text names."""
    text = _read_issue(body or "", repo, _site_of(url))
    return Spec(
        source="issue",
        title=title,
        body=body or "",
        url=url,
        labels=tuple(labels),
        depends_on=tuple(ref for ref in text.blocked_by if ref != key),
        blocks=tuple(ref for ref in text.blocks if ref != key),
        reads=dict.fromkeys(text.reads, LISTED_IN_TEXT),
        writes=dict.fromkeys(text.writes, LISTED_IN_TEXT),
        # An issue that is told to read a file means one that exists, unless an earlier issue makes it.
        in_base=text.reads,
    )


def unread_dependencies(key: str, spec: Spec) -> list[str]:
    """Return the sentences of an issue that look like a dependency and gave none, each as one inert line."""
    if spec.source != "issue":
        return []
    repo = "/".join(urlsplit(spec.url or "").path.split("/")[-4:-2]) or None
    edges = {key, *spec.depends_on, *spec.blocks, *spec.closed_blockers}  # the forge's own links count too
    unread = _read_issue(spec.body, repo, _site_of(spec.url)).unread
    return [inert(one_line(sentence, 160)) for sentence, refs in unread if not (refs and edges.issuperset(refs))]


def _site_of(issue_url: str | None) -> str:
    """Return the forge's host, with the folder that it is served from, if any."""
    url = urlsplit(issue_url or "")
    return "/".join([url.netloc or "github.com", *url.path.split("/")[1:-4]])


def issue_policy(key: str, labels: Iterable[str], settings: Settings) -> Policy:
    """Return how an issue is to be run, from its labels and the settings."""
    names = {label.casefold() for label in labels}
    return Policy(
        optional=settings.dependencies.optional_label.casefold() in names,
        fallback=settings.dependencies.fallbacks.get(key),
        competitive=settings.competition.label.casefold() in names,
    )


def with_text_of(issue: Spec, entry: Spec) -> Spec:
    """Return a manifest entry's spec with the title and the text of the issue that it names."""
    from subsched_dagster.forges.markup import visible  # `status` and `plan` have no use for its parser

    body = "\n\n".join(filter(None, [entry.body, visible(issue.body)]))
    return entry.but(title=issue.title, body=body, url=issue.url, writes=issue.writes | entry.writes)


def manifest_specs(manifest: Manifest, base: Tree, traces: Mapping[str, Access]) -> dict[str, Spec]:
    """Return the spec of each manifest entry, by id. `traces` has what each command was seen to read and write."""
    task_of_issue = {str(entry.github_issue): entry.id for entry in manifest.tasks if entry.github_issue}
    orders = {order[0]: order for order in manifest.order}
    specs = {}
    for position, entry in enumerate(manifest.tasks):
        instruction = "" if entry.in_shell else entry.command
        body = "\n\n".join(text.strip() for text in (entry.description, instruction) if text.strip())
        plain = [task_of_issue.get(each, each) for each in entry.depends_on if isinstance(each, str)]
        conditions = {
            task_of_issue.get(each.task, each.task): each.if_output
            for each in entry.depends_on
            if not isinstance(each, str)
        }
        reads, writes = _access(entry, base, traces)
        specs[entry.id] = Spec(
            source="manifest",
            title=one_line(body.partition("\n")[0]) or entry.id,
            body=body,
            labels=entry.tags,
            command=entry.command if entry.in_shell else None,
            priority=entry.priority,
            depends_on=tuple(dict.fromkeys([*plain, *conditions])),
            conditions={key: path for key, path in conditions.items() if key not in plain},
            cycle_order=orders.get(entry.id, ()),
            reads=reads,
            writes=writes,
            in_base=tuple(filter(base.has, reads)),
            estimate_ms=entry.estimated_duration_ms,
            position=position,
            policy=Policy(
                optional=entry.optional,
                fallback=entry.fallback_task_id,
                max_retries=entry.max_retries,
                timeout_ms=entry.timeout_ms,
                competitive=entry.competitive,
                slots=entry.slots,
                strategy=entry.winner_selection,
            ),
        )
    return specs


def _access(entry: ManifestTask, base: Tree, traces: Mapping[str, Access]) -> Access:
    """Return the files that an entry reads and those that it writes, each with how certain that is."""
    found: Access = {}, {}
    if entry.in_shell:
        # A trace shows one path through the command, so it adds to what reading the command shows.
        guessed, traced = infer_access(entry.command, base.sizes, base.read), traces.get(entry.command, found)
        found = guessed[0] | traced[0], guessed[1] | traced[1]
    return found[0] | dict.fromkeys(entry.inputs, DECLARED), found[1] | dict.fromkeys(entry.outputs, DECLARED)
