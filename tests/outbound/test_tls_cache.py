import ssl
import weakref
from types import SimpleNamespace

from baremetal_ha.outbound import tls_cache


def test_a_context_is_shared_within_its_minute_and_freed_after_it(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(tls_cache, "time", clock)
    context_for = tls_cache.shared_for_a_minute(lambda _: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    first, other = weakref.ref(context_for("a")), weakref.ref(context_for("b"))

    clock.monotonic = lambda: 59
    assert first() is context_for("a") is not other()

    clock.monotonic = lambda: 60
    context_for("a")
    assert (first(), other()) == (None, None)
