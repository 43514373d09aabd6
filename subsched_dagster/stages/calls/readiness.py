"""Prepares an agent for a call, after checking its CLI, its login and its quota."""

import re
from collections.abc import Callable

from subsched_dagster.agents.base import Agent, Invocation, Metered
from subsched_dagster.agents.command import CommandAgent, Shell
from subsched_dagster.agents.providers import PROVIDERS, fresh_credential, read_credentials, usable_credentials
from subsched_dagster.agents.reply import JudgeReply, ReplyType, ReviewReply, WorkerReply
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown
from subsched_dagster.lifecycle.stages import REVIEWS
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import Listener
from subsched_dagster.sandbox.probe import probe
from subsched_dagster.scheduling.capacity import project_scope
from subsched_dagster.stages.context import Context


class UnfitCli(InvalidInput):
    """The sandbox's image lacks a provider's CLI, or a flag that a call uses."""


def ready_agent(context: Context, *, judging: bool = False) -> Agent | Cooldown:
    """Return the agent for the claimed stage, or the cooldown that keeps it from being called."""
    project, name = context.project, context.claim.agent
    if name is None:
        assert context.task.spec.command
        return Shell(Invocation(("sh", "-c", context.task.spec.command)))
    assert context.task.stage
    settings, stage, review = project.settings.agents[name], context.task.stage.role, context.task.stage in REVIEWS
    try:
        # First, so that a missing login is reported without starting a container.
        credentials = read_credentials(project.settings, name)
        if settings.command:
            return CommandAgent(Invocation(settings.command, credentials=credentials, hosts=settings.hosts), review)
        check_cli(project, name, context.owner, context.journal.say)
        login = fresh_credential(name, project.settings, project.home, project.store, context.sandbox, context.owner)
    except InvalidInput as error:
        state = AgentState.DISABLED if isinstance(error, UnfitCli) else AgentState.AUTH_ERROR
        state = AgentState.DISABLED_BILLING if isinstance(error, Metered) else state
        cooldown = Cooldown(state=state, reason=str(error), scope=project_scope(project.name))
        with project.store.write() as ledger:
            ledger.refuse(project.name, name, cooldown)
        return cooldown
    with project.store.read() as ledger:
        pressure = ledger.capacity(name).pressure(settings.reserve, ledger.now)
    reply: ReplyType = JudgeReply if judging else ReviewReply if review else WorkerReply
    return pressure or PROVIDERS[name].agent(login, settings.models.of(stage), settings.effort.of(stage), reply)


def agents_without_login(settings: Settings) -> list[str]:
    """Return the enabled agents with no usable login. A task that the others have failed must not wait for these."""
    usable = usable_credentials(settings)
    return [name for name in settings.agents_with_login if name not in usable]


def check_cli(project: Project, name: str, owner: str, note: Callable[[str], None] = Listener.note) -> str:
    """Check a provider's CLI in the sandbox's image, and return its version. A pinned image is asked only once."""
    provider = PROVIDERS[name]
    memo = f"cli:{project.settings.isolation.image}:{name}:{' '.join(provider.flags)}"
    with project.store.read() as ledger:
        if version := ledger.memo(memo):
            return version
    ended, output = probe(project.sandbox, project.folder, owner, provider.self_report, note=note)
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
