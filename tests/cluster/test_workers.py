import threading

from baremetal_ha.cluster.workers import WorkerPool


def test_a_job_that_got_no_thread_can_be_begun_later(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    pool, done = WorkerPool("fence", 2), threading.Event()
    with monkeypatch.context() as exhausted:
        exhausted.setattr(threading.Thread, "start", refuse)
        assert [pool.submit("node", done.set) for _ in range(3)] == [False] * 3
    assert pool.submit("node", done.set)
    assert done.wait(60)
    pool.stop(60)
