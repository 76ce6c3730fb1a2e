"""Where a service's log goes, and what it may hold."""

import logging
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Final

from oslo_log import handlers, log

from baremetal_ha.conf import Config
from baremetal_ha.model import request_ids
from baremetal_ha.model.errors import ConfigurationError

LOG = logging.getLogger(__name__)

# With debug on, these log request bodies or whole messages, secrets included.
QUIET_LIBRARIES: Final = (
    "alembic",
    "amqp",
    "keystoneauth",
    "keystonemiddleware",
    "netmiko",
    "novaclient",
    "oslo.messaging",
    "oslo_messaging",
    "oslo_policy",
    "paramiko",
    "pyghmi",
    "sushy",
    "taskflow",
    "urllib3",
)
LOG_FORMAT: Final = (
    "%(asctime)s.%(msecs)03d %(process)d %(levelname)s %(name)s [%(request_id)s] %(message)s"
)
# What ends a line, steers a terminal, reverses text or cannot be written as UTF-8.
_UNSAFE: Final = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class _Escaping(logging.Formatter):
    """Tenants name their servers, and peers word their errors. Neither may forge a line."""

    def __init__(self, inner: logging.Formatter) -> None:
        super().__init__()
        self._inner = inner

    def format(self, record: logging.LogRecord) -> str:
        text = self._inner.format(record)
        # A traceback keeps its lines, but only a record's first line begins at the margin.
        lines = text.split("\n") if record.exc_info else [text]
        return "\n  ".join(_UNSAFE.sub(lambda odd: ascii(odd[0])[1:-1], line) for line in lines)


def set_up(conf: Config) -> None:
    # Later entries win, so an operator can name one of these, but not lose them all by mistake.
    quiet = [f"{library}=WARNING" for library in QUIET_LIBRARIES]
    conf.set_override("default_log_levels", [*quiet, *conf.default_log_levels])
    conf.set_default("use_stderr", not (conf.log_file or conf.log_dir))
    conf.set_default("logging_context_format_string", LOG_FORMAT)
    # systemd takes the standard error to the journal too.
    if no_journal := conf.use_journal and not getattr(handlers, "journal", None):
        conf.set_override("use_journal", False)
        conf.set_override("use_stderr", True)
    try:
        log.setup(conf, "baremetal-ha", fix_eventlet=False)
    except OSError as error:
        raise ConfigurationError(f"Cannot write the log: {error}") from error
    except (ValueError, TypeError, log.LogConfigError) as error:
        raise ConfigurationError(f"A logging option in [DEFAULT] is wrong: {error}") from error
    prepare_handlers()
    if no_journal:
        LOG.warning("Logging to standard error: use_journal needs the package systemd-python")


def prepare_handlers() -> None:
    """Also after a reload, in which `log_config_append` can bring new ones."""
    for handler in _handlers():
        handler.addFilter(request_ids.stamp)
        if not isinstance(handler.formatter, _Escaping):
            handler.setFormatter(_Escaping(handler.formatter or logging.Formatter()))
        if isinstance(handler, logging.FileHandler):
            _make_private(Path(handler.baseFilename))


def reopen_files() -> None:
    for handler in _handlers():
        if isinstance(handler, logging.FileHandler) and (old := handler.setStream(handler._open())):
            old.close()


def _handlers() -> set[logging.Handler]:
    loggers = logging.root, *logging.root.manager.loggerDict.copy().values()
    return {handler for logger in loggers for handler in getattr(logger, "handlers", ())}


def _make_private(log_file: Path) -> None:
    """For a log that exists already. One that only a group may read was made so on purpose."""
    with suppress(OSError):
        found = log_file.lstat()
        if stat.S_ISREG(found.st_mode) and found.st_mode & stat.S_IRWXO:
            log_file.chmod(found.st_mode & stat.S_IRWXU)
