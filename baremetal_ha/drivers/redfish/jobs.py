"""The one way in which firmware, BIOS and RAID are changed: ask once, follow, reboot, check."""

from abc import abstractmethod
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import requests
from sushy.exceptions import HTTPError

from baremetal_ha.drivers.bmc.errors import CredentialsRefused, NoAnswer, NotSent, Unwell
from baremetal_ha.drivers.interfaces.deploy import DeployInterface
from baremetal_ha.drivers.redfish import tasks
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.tasks import Progress
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.steps import Done, Failed, Resume, StepCall, StepResult, Waiting


@dataclass(frozen=True)
class Change:
    # Completes "timed out waiting for ...".
    title: str
    target: str
    body: JsonObject = field(repr=False)
    # What `lacking` needs, such as the version before the change.
    expected: Any = field(repr=False)
    reboots: bool
    # Seconds between the task's end and the reboot.
    pause: int = 0
    # Where else `send` may send it.
    other_targets: list[str] = field(default_factory=list)
    # A task that stays in Starting for this many seconds is waiting for a reboot.
    reboots_if_starting_for: float | None = None


@dataclass
class _Job:
    """The checkpoint. `change` is stored before the request goes, and `accepted` after it."""

    change: JsonObject | None = None
    earlier_tasks: list[str] = field(default_factory=list)
    accepted: bool = False
    # What came instead of a yes or a no.
    unclear_answer: str | None = None
    task: str | None = None
    ended: bool = False
    rebooted: bool = False
    # When each kind of wait began. Heartbeats move the operation's deadline, but not these.
    since: dict[str, float] = field(default_factory=dict)


class BmcJob(Step):
    """Sends what `plan` returns once, follows its task, reboots, and waits for `lacking`."""

    resume = Resume.REATTACH
    # Whether asking twice does no harm.
    repeatable: ClassVar[bool] = False
    # A flash goes on in the BMC even after an answer that names no task.
    is_flash: ClassVar[bool] = False

    @abstractmethod
    def plan(self, run: StepRun, bmc: Bmc) -> Change | None:
        """None if the hardware is as wanted already."""

    def send(self, run: StepRun, bmc: Bmc, change: Change) -> requests.Response | None:
        return bmc.post(change.target, change.body)

    @abstractmethod
    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        """How the hardware still differs from what was asked for."""

    def record(self, run: StepRun, bmc: Bmc, change: Change | None) -> None:
        """Store on the node what the hardware now shows."""

    def start(self, run: StepRun) -> StepResult:
        return _Follower(self, run).advance()

    def reattach(self, run: StepRun) -> StepResult:
        return _Follower(self, run).advance()


class _Follower:
    def __init__(self, step: BmcJob, run: StepRun) -> None:
        self._step, self._run, self._options = step, run, run.conf.redfish
        # Only our own unlisted call, after a reboot, carries a job in its arguments.
        carried = {} if run.call.listed else run.args.get("job", {})
        self._job = _Job(**(run.checkpoint or carried))
        self._job.since = dict(self._job.since)

    def advance(self) -> StepResult:
        job, options = self._job, self._options
        try:
            with connect(self._run) as bmc:
                return self._follow(bmc, Change(**job.change)) if job.change else self._ask(bmc)
        except (BmcError, Unsupported) as error:
            if job.change is None:
                # The update before this one may have restarted the BMC.
                passing = isinstance(error, NoAnswer | Unwell)
                if not passing or self._waited("BMC") > options.result_timeout:
                    raise
            else:
                job.unclear_answer = job.unclear_answer or str(error)
                # A BMC that restarts is silent, and then says anything for a while.
                for kind in ("task", "start", "result"):
                    job.since.pop(kind, None)
            return self._wait(f"the BMC ({error})")

    def _ask(self, bmc: Bmc) -> StepResult:
        job, change = self._job, self._step.plan(self._run, bmc)
        if change is None:
            self._step.record(self._run, bmc, change)
            return Done()
        job.earlier_tasks = tasks.known(bmc)
        job.change = asdict(change)
        bmc.hide_passwords_of(change.body)
        self._run.save_checkpoint(asdict(job))
        try:
            response = self._step.send(self._run, bmc, change)
        except Exception as error:
            if not _may_have_acted(error, is_flash=self._step.is_flash):
                job.change = None
            raise
        job.accepted, job.task = True, None if response is None else tasks.started_by(response)
        job.ended = not (job.task or self._step.is_flash)
        self._run.save_checkpoint(asdict(job))
        return self._follow(bmc, change)

    def _follow(self, bmc: Bmc, change: Change) -> StepResult:
        job = self._job
        bmc.hide_passwords_of(change.body)
        if not job.ended and (unfinished := self._follow_task(bmc, change)):
            return unfinished
        job.ended = True
        if change.reboots and not job.rebooted:
            pausing = self._waited("pause") < change.pause
            return self._wait(change.title) if pausing else self._reboot(bmc)
        if lacking := self._step.lacking(self._run, bmc, change):
            if self._waited("result") > self._options.result_timeout:
                return Failed(f"BMC {bmc.name} reported no error, but {bmc.redact(lacking)}")
            return self._wait(change.title)
        self._step.record(self._run, bmc, change)
        return Done()

    def _follow_task(self, bmc: Bmc, change: Change) -> StepResult | None:
        """None once the BMC's part is over."""
        job = self._job
        job.task = job.task or tasks.find_new(
            bmc, job.earlier_tasks, [change.target, *change.other_targets]
        )
        task = tasks.read(bmc, job.task) if job.task else tasks.TaskReading(Progress.UNKNOWN)
        if task.progress is Progress.UNKNOWN:
            return self._without_task(bmc, change)
        job.accepted = True
        job.since.pop("task", None)
        if task.progress is Progress.FAILED:
            cause = bmc.redact(task.message)
            return Failed(f"BMC {bmc.name} reports that {change.title} failed: {cause}")
        if not job.rebooted and self._awaits_reboot(task.progress, change):
            return self._reboot(bmc)
        return None if task.progress is Progress.SUCCEEDED else self._wait(change.title)

    def _awaits_reboot(self, progress: Progress, change: Change) -> bool:
        if self._step.is_flash and not change.reboots:
            return False  # The restart that such a task speaks of is the BMC's own.
        if progress is Progress.STARTING and change.reboots_if_starting_for is not None:
            return self._waited("start") >= change.reboots_if_starting_for
        self._job.since.pop("start", None)
        if progress is not Progress.QUEUED or not change.reboots:
            return progress is Progress.AWAITING_REBOOT
        # A queued flash may be about to begin, and a reboot in mid-flash can ruin the part.
        return not self._step.is_flash or self._waited("queue") > self._options.lost_task_timeout

    def _without_task(self, bmc: Bmc, change: Change) -> StepResult | None:
        job = self._job
        if not job.accepted and self._step.repeatable:
            job.change = None
            return self._wait(change.title)
        if self._step.lacking(self._run, bmc, change) is None:
            return None
        if self._waited("task") <= self._options.lost_task_timeout:
            return self._wait(change.title)
        if job.accepted:
            return None
        return Failed(
            f"{change.title} may have started, but BMC {bmc.name} lists no task for it and shows "
            "no result. It was not asked for again: check the machine before you retry."
            + (f" {job.unclear_answer}" if job.unclear_answer else "")
        )

    def _reboot(self, bmc: Bmc) -> StepResult:
        # We can wait for a BMC that has begun to restart, and the power step cannot.
        bmc.system()
        call, self._job.rebooted = self._run.call, True
        again = StepCall(call.interface, call.step, call.args | {"job": asdict(self._job)})
        reboot = DeployInterface.of(self._run).reboot_steps(self._run.node, self._run.operation)
        return Done(then=[*reboot, again])

    def _wait(self, awaited: str) -> StepResult:
        if self._waited("all") > self._options.task_timeout:
            return Failed(f"timed out waiting for {awaited}")
        poll, timeout = self._options.task_poll_interval, self._options.task_timeout
        return Waiting(asdict(self._job), poll, timeout, awaited)

    def _waited(self, kind: str) -> float:
        now = self._run.runtime.clock.now().timestamp()
        return now - self._job.since.setdefault(kind, now)


def _may_have_acted(error: Exception, *, is_flash: bool) -> bool:
    """A flash gets the benefit of any doubt: what follows a failure may cut its power."""
    if isinstance(error, HTTPError):
        # With the first two, the BMC's front web server gave up on the service behind it.
        return error.status_code in (502, 504) or (is_flash and error.status_code == 500)
    unclear = isinstance(error, BmcError if is_flash else NoAnswer)
    return unclear and not isinstance(error, NotSent | CredentialsRefused)
