"""The life of a service process: start, signals, reload and stop."""

import fcntl
import gc
import logging
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Final, NoReturn

from baremetal_ha.cli import logs, wiring
from baremetal_ha.cluster.disks import DiskWatch
from baremetal_ha.cluster.encryption import EncryptionWatch, make_first_key
from baremetal_ha.cluster.retention import Retention
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Loop, survive
from baremetal_ha.conf import Config, stand_ins, unknown_options
from baremetal_ha.db.admin import schema
from baremetal_ha.db.admin.disks import require_room
from baremetal_ha.db.queries import members
from baremetal_ha.model.errors import ConfigurationError

LOG = logging.getLogger(__name__)

# Seconds from a signal to the end of a process that is still starting, and of one whose stop
# hangs beyond the time that its steps are given.
START_PATIENCE: Final = 3.0
STOP_PATIENCE: Final = 20.0
STOP_SIGNALS: Final = (signal.SIGTERM, signal.SIGINT)


def run_embedded(config_files: Sequence[str]) -> NoReturn:
    await_signal = _catch_signals()
    runtime = _prepare(config_files)
    with _alone_on_sqlite(runtime) as alone:
        schema.upgrade(runtime.db)
        make_first_key(runtime)
        (keys := EncryptionWatch(runtime, "serve")).join()
        keys.sweep()
        if alone:
            # The lock proves that the last `serve` is dead, so its leases need not run out.
            runtime.db.write(lambda tx: members.end_leases(tx, runtime.conf.host))
        _run(runtime, wiring.embedded_services(runtime.conf), keys, await_signal)


def run_one(name: str, config_files: Sequence[str]) -> NoReturn:
    await_signal = _catch_signals()
    runtime = prepare_member(config_files)
    (keys := EncryptionWatch(runtime, name)).join()
    _run(runtime, [name], keys, await_signal)


def prepare_member(config_files: Sequence[str]) -> Runtime:
    """For one process among several, which must find the database ready."""
    runtime = _prepare(config_files)
    schema.check(runtime.db)
    if not runtime.conf.transport_url:
        LOG.warning("No [DEFAULT] transport_url: requests that need a BMC's answer will fail")
    return runtime


def _catch_signals() -> Callable[[], int]:
    """From now on a signal only asks. On MariaDB, half a migration cannot be rolled back."""
    # A Python handler runs only once the main thread wakes, and any thread may get the signal.
    caught, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (*STOP_SIGNALS, signal.SIGHUP):
        signal.signal(number, lambda _number, _frame: None)
    return lambda: os.read(caught, 1)[0]


def _prepare(config_files: Sequence[str]) -> Runtime:
    conf = wiring.load_config(config_files)
    # The log names nodes and users. Images and ramdisks' logs hold tenants' secrets.
    os.umask(0o077)
    logs.set_up(conf)
    for group, name, theirs, ours in stand_ins(conf):
        LOG.warning("Taking [%s] %s = %s as %s", group, name, theirs, ours)
    # Each BMC, agent and client may keep a connection open.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # SQLite would only say that it has an I/O error.
    require_room(conf)
    return wiring.build_runtime(conf)


@contextmanager
def _alone_on_sqlite(runtime: Runtime) -> Iterator[bool]:
    url = runtime.db.engine.url
    if url.get_backend_name() != "sqlite":
        yield False
        return
    try:
        lock = Path(f"{url.database}.lock").open("w")  # noqa: SIM115
    except OSError as error:
        raise ConfigurationError(f"Cannot write {error.filename}: {error.strerror}.") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigurationError(
                f"Another `baremetal-ha serve` is using {url.database}. "
                "Stop it, or set another [DEFAULT] state_path."
            ) from None
        yield True


def _run(
    runtime: Runtime,
    names: Iterable[str],
    keys: EncryptionWatch,
    await_signal: Callable[[], int],
) -> NoReturn:
    ready, stopping = threading.Event(), threading.Event()

    def end_in_time() -> None:
        while (number := await_signal()) not in STOP_SIGNALS:
            if number == signal.SIGHUP:
                survive("The reload", lambda: _reload(runtime.conf, services))
        stopping.set()
        if ready.wait(START_PATIENCE):
            time.sleep(runtime.conf.conductor.graceful_shutdown_timeout + STOP_PATIENCE)
        LOG.warning("Ending without a clean stop. Others take over once the lease has run out.")
        _exit()

    threading.excepthook = _thread_died
    # The watches stop last, so that they delay no handover.
    services: list[wiring.Service] = [keys, DiskWatch(runtime), Retention(runtime)]
    Loop(end_in_time, "signals").start()
    services += [wiring.build_service(name, runtime) for name in names]
    if runtime.conf.monitoring.port is not None:
        # Imported late: a conductor or an engine otherwise does without the web stack.
        from baremetal_ha.api.monitoring.port import MonitoringPort

        services.append(MonitoringPort(runtime, services))
    for option in unknown_options(runtime.conf):
        LOG.warning("Ignoring %s, which is not an option of baremetal-ha", option)
    # What exists by now stays, and a full collection stops every thread while it looks it over.
    gc.freeze()
    with ExitStack() as running:
        running.callback(runtime.db.close)
        running.callback(runtime.bus.close)
        running.callback(runtime.notifier.close)
        for service in services:
            service.start()
            running.callback(service.stop)
        ready.set()
        LOG.info("Ready")
        stopping.wait()
        LOG.info("Stopping")
    _exit()


def _reload(conf: Config, services: Sequence[wiring.Service]) -> None:
    logs.reopen_files()
    reloads = [each.reload for each in services if hasattr(each, "reload")]
    faults = 0
    for reload in (partial(_reload_options, conf), *reloads):
        try:
            reload()
        except ConfigurationError as error:
            faults += 1
            LOG.error("Keeping what was loaded before: %s", error)
    LOG.info("Reloaded%s", " in part" if faults else "")


def _reload_options(conf: Config) -> None:
    # A wrong value would otherwise be noticed only by the code that uses it.
    wiring.load_config(conf.config_file)
    try:
        conf.mutate_config_files()
    finally:
        logs.prepare_handlers()


def _thread_died(death: threading.ExceptHookArgs) -> None:
    name = death.thread and death.thread.name
    LOG.error("The thread %s has died", name, exc_info=death.exc_value)
    if isinstance(death.thread, Loop):
        LOG.critical("Ending, so that others take over and the service is started again")
        _exit(1)


def _exit(status: int = 0) -> NoReturn:
    logging.shutdown()
    sys.stdout.flush()
    # A worker may still wait for a silent BMC. Its work has been handed over.
    os._exit(status)
