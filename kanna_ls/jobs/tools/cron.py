"""The `cron` tool: the typed commands, for an agent."""

from typing import Annotated, Any, Literal

from attrs import evolve, field, frozen

from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock, zone_named
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.task_specs import TaskSpecs
from kanna_ls.jobs.tools.call import Call, tool_spec
from kanna_ls.jobs.tools.confinement import check_pinned, limit_escalations, safeguard_escalations
from kanna_ls.jobs.tools.repair import as_typed, spend_repair
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, JobKind
from kanna_ls.model.spec import JobPatch, JobSpec, Mode, TypedOptions
from kanna_ls.syntax.checked import check_fields, check_patch
from kanna_ls.syntax.options import OPTIONS, options_where, read_options
from kanna_ls.syntax.schedule import is_now
from kanna_ls.syntax.spec import apply_patch, format_line, typed_options
from kanna_ls.syntax.timetable import timetable

Op = Literal["create", "list", "get", "delete", "update", "pause", "resume", "run"]


_USAGES = ", ".join(it.usage for it in OPTIONS.values() if not it.policy.only_by_person)


@frozen
class CronArguments:
    op: Annotated[Op, "What to do. get gives one job whole, and list cuts long prompts"]
    id: Annotated[str, "The job's id or name, for every op but create and list"] = ""
    cron_expression: Annotated[
        str | None,
        'Five cron fields in the zone of the user ("0 9 * * 1-5"; Sunday is 0 or 7), "@daily", '
        '"every 5m", or for once "now", "in 20m", "at 15:00", "at 2027-01-05 09:00"',
    ] = None
    prompt: Annotated[
        str | None,
        "What the agent is told at each fire. With a trigger it may hold {output}, {stdout}, "
        "{stderr} and {exit_code}, or be empty to deliver the output with no model",
    ] = None
    recurring: Annotated[bool, "false: fire once, at the next match. Default: true"] = True
    mode: Annotated[
        Mode | None,
        "For a lasting job. inline: in this chat, wiping its context before every run. "
        "spawn: in a new chat each time",
    ] = None
    trigger_cmd: Annotated[
        str | None, "A shell command that runs first, by default for at most 30 seconds"
    ] = None
    trigger_on: Annotated[
        str | None,
        "When the trigger lets the job run: non_empty (default), exit_zero, exit_non_zero, "
        "changed, always or regex:PATTERN",
    ] = None
    set_goal: Annotated[
        bool | None, "Give the chat a goal, worked on turn after turn, in place of one prompt"
    ] = None
    goal_template: Annotated[
        str | None, "The text of the goal or the delivery, with the four placeholders"
    ] = None
    deliver_to: Annotated[
        str | None, "Any of chat:<id>, notify, problems, webhook:<name>, with commas"
    ] = None
    options: Annotated[
        dict[str, Any],
        'Further options by name, such as {"tz": "Europe/Berlin"}; in update, '
        f"an empty string removes one: {_USAGES}",
    ] = field(factory=dict)

    @property
    def patch(self) -> JobPatch:
        named = {
            "trigger": self.trigger_cmd,
            "on": self.trigger_on,
            "goal": self.set_goal,
            "template": self.goal_template,
            "to": self.deliver_to,
        }
        given = {name: value for name, value in named.items() if value is not None}
        prompt = self.prompt and self.prompt.strip()
        schedule = self.cron_expression.strip() if self.cron_expression else None
        return JobPatch(prompt, self.mode, schedule, typed_options(self.options | given))


CRON = tool_spec(
    "cron",
    CronArguments,
    """\
Schedule a prompt, or manage what is scheduled. kanna-ls keeps the timer, also across restarts.

Without `mode`, `create` makes a session task: it fires in this chat, between turns, and keeps the \
context. It ends with /clear or after seven days, and a recurring one may fire up to 30 minutes \
late (at most half its interval). For a reminder give a delay such as "in 20m": you need not know \
the time, and the user is notified. A lasting request ("every morning", "from now on") needs \
`mode`: that job never expires, and each run starts with no memory, so its prompt must stand alone.

To hand off a separate piece of work, `create` it with the schedule "now" and no `mode`. It runs \
at once in a checkout of its own, and the user reviews its change. Its prompt must stand alone.

A fire is never silent: it is a whole turn with a visible answer, whatever the prompt says. So do \
not poll with it. To hear only of changes, give `trigger_cmd`, which costs nothing until its \
condition is met, or use `monitor`. A script beats a long prompt: put the steps in a script with \
absolute paths, and have the job run that.""",
)


def _refuse_persons_options(old: TypedOptions, new: TypedOptions) -> None:
    for name in options_where(lambda it: it.only_by_person):
        if old.get(name) != new.get(name):
            raise UserError("denied", f"Only the user sets `{name}`. Ask them to.")


@frozen
class CronTool:
    _jobs: Jobs
    _job_status: JobStatus
    _clock: Clock
    _config: Config
    _task_specs: TaskSpecs

    async def call(self, call: Call) -> str:
        arguments, jobs = call.arguments(CronArguments), self._jobs
        if arguments.op == "create":
            return await self._create(call, arguments)
        if arguments.op == "list":
            listed = filter(call.may_manage, jobs.select(call.chat.id))
            return "\n".join(map(self._job_status.line, listed)) or "Nothing is scheduled here."
        job = jobs.find_live(arguments.id, [call.chat.project])
        if job.project != call.chat.project:
            raise UserError("denied", f"{job.id} belongs to another project.")
        if not call.may_manage(job):
            message = "A sandboxed run manages only the jobs that it has made and nobody widened."
            raise UserError("denied", message)
        if arguments.op == "get":
            return self._job_status.whole(job)
        if arguments.op == "update":
            return await self._update(call, job, arguments)
        reasons = call.escalations_to_manage(job, arguments.op)
        if arguments.op in ("resume", "run"):
            # A trigger or a webhook is outside the job's permissions, however narrow those are.
            reasons += call.escalations(job.spec)
        await call.require_approval(reasons, messages.title(job))
        match arguments.op:
            case "delete":
                return f"Deleted {jobs.remove(job.id).id}."
            case "pause":
                return f"Paused {jobs.pause(job.id).id}."
            case "resume":
                return self._job_status.describe("Resumed", jobs.resume(job.id))
            case "run":
                run = jobs.run(job.id)
                state = ": ".join(filter(None, [run.status, run.reason]))
                return f"The run of {job.id} is {state}."

    async def _create(self, call: Call, arguments: CronArguments) -> str:
        if not arguments.mode and is_now((arguments.cron_expression or "").strip()):
            return await self._create_task(call, arguments.patch)
        if call.isolation and not arguments.mode:
            message = "A task would work outside this turn's worktree. Give `mode` for a job."
            raise UserError("invalid", message, field="mode")
        spec = apply_patch(JobSpec("", Mode.INLINE, ""), arguments.patch)
        spec = self._zones(call).applied_to(check_fields(call.confined(spec)).spec)
        if not arguments.recurring:
            spec = evolve(spec, schedule=self._once(spec))
        raised = list(limit_escalations(None, spec, self._config.settings.jobs))
        if not call.isolation and (typed := as_typed(call, spec, arguments.mode)):
            plan = await self._jobs.plan(call.chat, check_fields(typed))
            await call.require_approval(raised, format_line(typed))
            spend_repair(call)
        else:
            _refuse_persons_options({}, spec.options)
            kind = JobKind.CRON if arguments.mode else JobKind.TASK
            spec = spec if arguments.mode else self._as_task(spec)
            plan = await self._jobs.plan(call.chat, check_fields(spec, kind), call.origin)
            await call.require_approval([*call.escalations(spec), *raised], format_line(spec))
        job = self._jobs.arm(plan, call.turn.reply_to)
        return self._job_status.describe("Armed", job, plan.warnings)

    async def _create_task(self, call: Call, patch: JobPatch) -> str:
        """Start a task with the project's options, less those that add to the turn's rights."""
        given = apply_patch(JobSpec("", Mode.SPAWN, ""), patch)
        _refuse_persons_options({}, given.options)
        defaults = await self._task_specs.defaults(call.chat.project)
        level = read_options(defaults.options).permissions
        dropped = ["permissions"] if level and level.exceeds(call.turn.permissions) else []
        dropped += options_where(lambda it: it.only_by_person and it.reaches_out)
        dropped += options_where(lambda it: it.fixed_in_sandbox) if call.is_sandboxed else []
        spec = defaults.spec(given.instruction, {**dict.fromkeys(dropped), **given.options})
        spec = self._zones(call).applied_to(call.confined(spec))
        plan = await self._jobs.plan(call.chat, check_fields(spec), call.origin)
        raised = limit_escalations(defaults.spec("", {}), spec, self._config.settings.jobs)
        await call.require_approval([*call.escalations(spec), *raised], format_line(spec))
        job = self._jobs.arm(plan, call.turn.reply_to)
        return self._job_status.describe("Started", job, plan.warnings)

    def _zones(self, call: Call) -> Zones:
        """The zone that the agent takes for local: that of its job, or else of its user."""
        workspace, maker = call.turn.workspace, call.maker
        environment = workspace.environment if workspace else {}
        return Zones.of({"TZ": maker.cursor.timezone} if maker else environment, self._clock)

    def _once(self, spec: JobSpec) -> str:
        """The schedule that has only the next fire of this one."""
        now = self._clock.now()
        zone = zone_named(read_options(spec.options).tz or self._clock.zone().name)
        table = timetable(spec.schedule, zone, now)
        if table.is_one_shot or (fire := table.next_after(now)) is None:
            return spec.schedule
        return f"at {fire.astimezone(zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def _as_task(self, spec: JobSpec) -> JobSpec:
        once = timetable(spec.schedule, self._clock.zone().tzinfo, self._clock.now()).is_one_shot
        defaults: dict[str, str | bool] = (
            {"jitter": True} if once else {"jitter": True, "expires": "7d"}
        )
        return evolve(spec, options={**defaults, **spec.options, "context": "keep"})

    async def _update(self, call: Call, job: Job, arguments: CronArguments) -> str:
        patch = self._zones(call).patch_for(job, arguments.patch)
        if not arguments.recurring and job.spec.schedule:
            patch = evolve(patch, schedule=self._once(check_patch(job, patch).spec))
        _refuse_persons_options(job.spec.options, apply_patch(job.spec, patch).options)
        check_pinned(job, apply_patch(job.spec, patch))
        revision = await self._jobs.plan_update(job.id, patch, keeps_environment=True)
        changed = revision.after.job
        reasons = call.escalations_to_manage(job, "change") or call.escalations_to_manage(
            changed, "change"
        )
        reasons += [*call.escalations(changed.spec), *safeguard_escalations(job, changed.spec)]
        reasons += limit_escalations(job.spec, changed.spec, self._config.settings.jobs)
        await call.require_approval(reasons, messages.edit_line(changed))
        is_rewritten = changed.spec.instruction != job.spec.instruction
        origin = evolve(job.origin, verbatim=call.origin.verbatim) if is_rewritten else None
        job = self._jobs.update(revision, None, origin)
        return self._job_status.describe("Updated", job, revision.after.warnings)
