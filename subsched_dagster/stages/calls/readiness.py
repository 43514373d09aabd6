"""Before a call: is the CLI the right one, is the login a live subscription, and is there room?"""

import re
from datetime import timedelta

from filelock import FileLock

from subsched_dagster.agents import codex_account, codex_auth
from subsched_dagster.agents.base import Agent, Metered
from subsched_dagster.agents.command import CommandAgent, Shell
from subsched_dagster.agents.providers import PROVIDERS
from subsched_dagster.agents.reply import Asked, JudgeReply, ReviewReply, WorkerReply
from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown
from subsched_dagster.lifecycle.stages import REVIEWS
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import Credential
from subsched_dagster.sandbox.probe import probe
from subsched_dagster.scheduling.capacity import project_scope
from subsched_dagster.stages.context import Context

_EXPIRY_MARGIN = timedelta(minutes=10)


class UnfitCli(InvalidInput):
    pass


def ready_agent(context: Context, *, judging: bool = False) -> Agent | Cooldown:
    project, name = context.project, context.claim.agent
    if name is None:
        assert context.task.spec.command
        return Shell(("sh", "-c", context.task.spec.command))
    assert context.task.stage
    settings, stage, review = project.settings.agents[name], context.task.stage.role, context.task.stage in REVIEWS
    if settings.command:
        return CommandAgent(settings.command, review)
    try:
        login = PROVIDERS[name].credential(getattr(project.settings.isolation.auth, name))
        check_cli(project, name, context.owner)
        login = fresh_codex_login(project, context.owner) if name == "codex" else login
    except InvalidInput as error:
        state = AgentState.DISABLED if isinstance(error, UnfitCli) else AgentState.AUTH_ERROR
        state = AgentState.DISABLED_BILLING if isinstance(error, Metered) else state
        cooldown = Cooldown(state=state, reason=str(error), scope=project_scope(project.name))
        with project.store.write() as ledger:
            ledger.refuse(project.name, name, cooldown)
        return cooldown
    with project.store.read() as ledger:
        pressure = ledger.capacity(name).pressure(settings.reserve, ledger.now)
    reply: Asked = JudgeReply if judging else ReviewReply if review else WorkerReply
    return pressure or PROVIDERS[name].agent(login, settings.models.of(stage), settings.effort.of(stage), reply)


def agents_without_login(project: Project) -> list[str]:
    """Enabled, but never logged in: a task that the others have failed must not wait for these."""
    absent = []
    for name in project.settings.providers:
        try:
            PROVIDERS[name].credential(getattr(project.settings.isolation.auth, name))
        except InvalidInput:
            absent.append(name)
    return absent


def check_cli(project: Project, name: str, owner: str) -> str:
    """Returns its version. An image is pinned, so each is asked once."""
    provider = PROVIDERS[name]
    memo = f"cli:{project.settings.isolation.image}:{name}:{' '.join(provider.flags)}"
    with project.store.read() as ledger:
        if version := ledger.memo(memo):
            return version
    ended, output = probe(project.sandbox, project.folder, owner, provider.self_report)
    advice = "run `subsched isolation setup`, or update your own image"
    if not ended.ok:
        raise UnfitCli(f"{name} does not run in the sandbox's image; {advice}")
    if lacking := [flag for flag in provider.flags if not re.search(rf"(?<![\w-]){flag}(?![\w-])", output)]:
        raise UnfitCli(f"the image's {name} lacks {', '.join(lacking)}; {advice}")
    if not re.search(provider.subscription_sign, output):
        raise Metered(f"the image's own settings give {name} a login other than the subscription; remove them")
    version = output.partition("\n")[0]
    with project.store.write() as ledger:
        ledger.put_memo(memo, version)
    return version


def fresh_codex_login(project: Project, owner: str) -> Credential:
    """One that outlasts a call. It also brings the stored reading up to date."""
    folder = project.settings.isolation.auth.codex
    with FileLock(project.home.lock("codex-login")):
        login = codex_auth.credential(folder)
        assert folder
        with project.store.read() as ledger:
            capacity, now = ledger.capacity("codex"), ledger.now
        call = timedelta(seconds=project.settings.execution.agent_timeout_seconds) + _EXPIRY_MARGIN
        expires = codex_auth.expiry(login)
        refresh = capacity.last_refusal is AgentState.AUTH_ERROR or (expires is not None and expires < now + call)
        if not refresh and capacity.is_fresh(now):
            return login
        account = codex_account.ask(project.sandbox, folder, owner, refresh=refresh)
        if account.type not in (None, "chatgpt"):
            raise Metered(f"codex is logged in with {account.type}, not a subscription; run `subsched login codex`")
        if account.reading:
            with project.store.write() as ledger:
                ledger.put_capacity(ledger.capacity("codex").but(reading=account.reading))
        login = codex_auth.credential(folder)
    if (expires := codex_auth.expiry(login)) and expires < now + _EXPIRY_MARGIN:
        raise InvalidInput(
            "its login has expired, and could not be refreshed; "
            f"if {codex_account.REFRESH_HOST} can be reached, run `subsched login codex`"
        )
    return login
