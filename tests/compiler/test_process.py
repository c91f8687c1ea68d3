"""Compiled code as a guest in a process: its limits on threads, gevent, and a ban on new code."""

import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

import symgraph as sg
from symgraph.runtime import threads

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

PRELUDE = """
import os, time
import numpy as np
import symgraph as sg

def new_workers():
    before = set(os.listdir("/proc/self/task"))
    sd = sg.SameDiff()
    [result] = sd.compile(sd.math.exp(sd.var("x", np.ones(1_000_000))))({}).values()
    assert np.allclose(result, np.e)
    return set(os.listdir("/proc/self/task")) - before
"""


def run_script(script, before=""):
    subprocess.run([sys.executable, "-c", before + PRELUDE + script], check=True, timeout=120)


@pytest.fixture
def eight_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: threads.MOST_THREADS)
    monkeypatch.setattr(threads, "requested", None)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@needs_linux
def test_threads_follow_the_cpus_and_the_user_and_sleep_when_idle():
    run_script("""
from threadpoolctl import threadpool_limits

def is_asleep(thread):
    with open(f"/proc/self/task/{thread}/stat") as file:
        return file.read().rsplit(")")[-1].split()[0] == "S"

os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:1])
assert sg.get_threads() == 1 and not new_workers()
sg.set_threads(3)
with threadpool_limits(1):
    assert not new_workers()
assert len(workers := new_workers()) == 2
while not all(map(is_asleep, workers)):
    time.sleep(0.01)
""")


@pytest.mark.parametrize(
    ("setting", "count"),
    [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("-1", 8), ("many", 8)],
)
def test_omp_num_threads_limits_the_default(eight_cpus, monkeypatch, setting, count):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert sg.get_threads() == count
    sg.set_threads(5)
    assert sg.get_threads() == 5


def test_threadpool_limits_nest_and_leave_the_default_free(eight_cpus, monkeypatch):
    with threadpool_limits(2):
        with threadpool_limits(1):
            assert sg.get_threads() == 1
        assert sg.get_threads() == 2
    with threadpool_limits(1, user_api="blas"):
        assert sg.get_threads() == 8
    monkeypatch.setattr(threads, "cpu_quota", lambda: 3)
    assert sg.get_threads() == 3


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "count"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, threads.MOST_THREADS),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "100000 50000"}, 2),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu,cpuacct", "400000"), 4),
        ("1:cpu:/job", version_1("cpu/job", "-1"), threads.MOST_THREADS),
        (None, {}, threads.MOST_THREADS),
    ],
)
def test_the_cpu_quota_of_a_container(tmp_path, groups, files, count):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quota(tmp_path) == count


@needs_linux
def test_workers_are_real_threads_under_gevent():
    pytest.importorskip("gevent")
    script = """
sg.set_threads(3)
assert len(gevent.spawn(new_workers).get()) == 2
"""
    run_script(script, before="import gevent.monkey; gevent.monkey.patch_all()")


@needs_linux
def test_a_process_without_executable_memory_is_told_so():
    script = """
import ctypes
PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (REFUSE_EXEC_GAIN, 0, 0, 0))):
    raise SystemExit(77)
try:
    new_workers()
except sg.UnsupportedOperationError as error:
    assert "executable memory" in str(error)
else:
    raise SystemExit("it was not refused")
"""
    status = subprocess.run([sys.executable, "-c", PRELUDE + script], timeout=120).returncode
    if status == 77:
        pytest.skip("this kernel cannot ban executable memory")
    assert status == 0
