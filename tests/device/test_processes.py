"""The library in a forked child, in a process that is ending, and without pyopencl or Linux."""

import os
import subprocess
import sys
import textwrap

import pytest

from padcheck.device.host.scheduler import usable_cores

HEAD = """
import os, signal, sys, threading
import numpy as np

def pad():
    from padcheck import device

    x, pad = np.ones((1024, 1024), np.float32), device.Pad()
    out = np.zeros((1026, 1026), np.float32)
    pad.configure(x, out, 1, "edge", context=device.Scheduler(3))
    pad.run()
    return pad, int(out.sum() + device.pad(x, 1).sum())

def in_a_child(work):
    if os.fork() == 0:
        signal.alarm(10)
        print(work(), flush=True)
        os._exit(0)
    os.wait()
"""
TOTAL = str(1026**2 + 1024**2)


def printed(code):
    command = [sys.executable, "-c", HEAD + textwrap.dedent(code)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stderr
    return ended.stdout.split()


def test_a_forked_child_reuses_calls_and_operators():
    code = """
        operator, _ = pad()
        in_a_child(lambda: pad()[1])
        in_a_child(operator.run)
    """
    assert printed(code) == [TOTAL, "None"]


def test_a_lock_held_at_a_fork_is_free_in_the_child():
    code = """
        import pyopencl as cl
        from padcheck import device
        from padcheck.reference import TensorInfo

        context = device.CompileContext(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
        def configure():
            device.Copy().configure(TensorInfo([3]), TensorInfo(), context=context)
            return context.builds
        configure()
        context._lock.current.acquire()
        in_a_child(configure)
    """
    assert printed(code) == ["1"]


@pytest.mark.parametrize("before", ["", "pad()"], ids=["first call", "later call"])
def test_calls_after_the_main_thread_has_ended(before):
    code = f"""
        import atexit
        {before}
        def late():
            threading.main_thread().join()
            print(pad()[1])
        threading.Thread(target=late).start()
        atexit.register(lambda: print(pad()[1]))
    """
    assert printed(code) == [TOTAL, TOTAL]


def test_calls_where_no_thread_can_start():
    code = """
        def refuse(thread):
            raise RuntimeError("can't start new thread")
        threading.Thread.start = refuse
        print(pad()[1])
    """
    assert printed(code) == [TOTAL]


def test_the_host_needs_no_pyopencl():
    code = """
        sys.modules["pyopencl"] = None
        from padcheck import device

        x, out = np.arange(6), np.zeros(6, int)
        device.split(x, [2, 4], out=[out[4:], out[:4]])
        print(pad()[1], *device.gather(out, [0, -1]), "ml_dtypes" in sys.modules)
    """
    assert printed(code) == [TOTAL, "2", "1", "False"]


def test_cores_are_counted_without_linux(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: 5)
    assert usable_cores() == 5
