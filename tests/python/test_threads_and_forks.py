import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from common import MATMUL, SUITE, run_python

import tuneyard.tc as tc


def test_threads_share_executors_and_definitions(device):
    softmax = tc.compile(
        SUITE, "softmax", "naive mapToBlocks=4", torch.ones(64, 300, device=device)
    )
    defs = tc.define(SUITE, "default")

    def work(number):
        x = torch.randn(64, 300, device=device)
        rows = x[: 1 + number % 3]
        for _ in range(100):
            torch.testing.assert_close(softmax(x), x.softmax(1))
            torch.testing.assert_close(defs.softmax(rows), rows.softmax(1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_kernels_run_on_pytorchs_threads():
    out = run_python("""
        a = torch.randn(400, 400)
        a @ a + torch.randn(400, 400).exp()
        matmul = tc.compile(MATMUL, "matmul", "default", a, a)
        for threads in (torch.get_num_threads(), 1):
            torch.set_num_threads(threads)
            ours, theirs = len(os.listdir("/proc/self/task")), a @ a
            torch.testing.assert_close(matmul(a, a), theirs, atol=1e-3, rtol=1e-3)
            print(len(os.listdir("/proc/self/task")) <= ours)

        from concurrent.futures import ThreadPoolExecutor
        count = lambda *_: len(os.listdir("/proc/self/task"))
        print(ThreadPoolExecutor().submit(lambda: count() >= count(matmul(a, a))).result())
    """)
    assert out.split() == ["True"] * 3


def test_a_program_that_open_mp_has_pinned_keeps_all_its_processors():
    everywhere = os.sched_getaffinity(0)
    script = f"""
        a = torch.randn(400, 400)
        matmul = tc.compile(MATMUL, "matmul", "default", a, a)
        print(matmul.options)
        print(os.sched_getaffinity(0) == {everywhere})

        winner = tc.Tuner(MATMUL).tune("matmul", (a, a), "default", trials(1))
        print(tc.compile(MATMUL, "matmul", "best", a, a).options == winner, flush=True)

        if os.fork() == 0:
            matmul(a, a)
            helpers = {{int(each) for each in os.listdir("/proc/self/task")}} - {{os.getpid()}}
            wait_until(lambda: all(os.sched_getaffinity(each) == {everywhere} for each in helpers))
            os._exit(0)
        print(os.wait()[1])
    """
    pinned = run_python(script, {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}).splitlines()
    options, *rest = run_python(script).splitlines()
    assert rest == ["True", "True", "0"]
    assert pinned == [options, str(len(everywhere) == 1), "True", "0"]


def test_a_processor_that_the_program_has_chosen_stays_its_only_one():
    out = run_python(
        f"""
        os.sched_setaffinity(0, [{max(os.sched_getaffinity(0))}])
        a = torch.randn(400, 400)
        print(tc.compile(MATMUL, "matmul", "default", a, a).options)
        """,
        {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"},
    )
    assert not re.search(r"threads=(?!1\b)", out)
    assert "s0." in out


def test_a_plans_kernels_keep_pytorchs_threads_between_them_and_give_them_back_after_an_error():
    out = run_python("""
        import pytest, tuneyard as tt
        from concurrent.futures import ThreadPoolExecutor
        torch.set_grad_enabled(False)
        table, first, second = torch.randn(3, 256, 256) / 16

        def model(x, ids):
            hidden = (x @ first).relu() @ second
            return (hidden @ torch.embedding(table, ids)).sort(0).values @ first

        x, ids = torch.randn(256, 256), torch.randperm(256)
        config = tt.CompileConfig(optimization_level=0, executors=["generated"])
        compiled = tt.compile(model, (x, ids), config)
        print(*(step["kind"] for step in compiled.report()["steps"][-3:]))

        def work(threads):
            torch.set_num_threads(threads)
            for _ in range(20):
                with pytest.raises(tt.InputError, match="outside"):
                    compiled(x, ids + 256)
                torch.testing.assert_close(compiled(x, ids), model(x, ids), atol=1e-4, rtol=1e-4)

        list(ThreadPoolExecutor(3).map(work, (1, 2, 5)))
    """)
    assert out.split() == ["generated", "torch", "generated"]


def test_a_child_runs_and_compiles_while_its_parents_threads_are_in_a_kernel():
    out = run_python("""
        import signal, threading
        a = torch.ones(256, 256)
        a @ a
        tc.autotune(MATMUL, "matmul", a, a, tuner_config=trials(1))
        matmul = tc.compile(MATMUL, "matmul", "best", a, a)

        # Not a daemon: PyTorch aborts if one frees a tensor while the interpreter is ending.
        def keep_busy():
            while threading.main_thread().is_alive():
                matmul(a, a)

        threading.Thread(target=keep_busy).start()

        def works(depth):
            if pid := os.fork():
                return os.waitpid(pid, 0)[1] == 0
            signal.alarm(100)
            again = tc.compile(MATMUL, "matmul", "best", a, a)
            is_right = all((f(a, a).numpy() == 256).all() for f in (matmul, again))
            os._exit(0 if is_right and again.origin == "cached" and (depth == 0 or works(0)) else 1)

        print(all(works(1) for _ in range(5)))
    """)
    assert out == "True\n"


def test_a_compilers_version_is_noted_unless_it_is_a_wrapper(tmp_path, monkeypatch):
    compiler = tmp_path / "gcc"
    compiler.write_text(f'#!/bin/sh\necho >>{tmp_path}/calls\nexec {shutil.which("cc")} "$@"\n')
    compiler.chmod(0o755)
    a = torch.ones(2, 2)
    tc.compile(MATMUL, "matmul", "naive", a, a)
    (note,) = (tmp_path / "cache/binaries").glob("*.compiler")
    note.write_text("damaged")
    tc.compile(MATMUL, "matmul", "naive", a, a)
    assert note.read_text().startswith(("gcc", "clang"))

    # A script could call another compiler tomorrow, so it is asked each time.
    monkeypatch.setenv("TUNEYARD_CC", str(compiler))
    for _ in range(2):
        tc.compile(MATMUL, "matmul", "naive", a, a)
    assert (tmp_path / "calls").read_text() == "\n\n"


def test_a_child_can_be_the_first_to_import_it():
    script = f"""if True:
        import os, signal, torch
        a = torch.ones(256, 256)
        a @ a + torch.ones(1 << 22).sum()
        if os.fork():
            os._exit(os.wait()[1] != 0)
        signal.alarm(100)
        import tuneyard.tc as tc
        assert tc.compile({MATMUL!r}, "matmul", "default", a, a)(a, a)[0, 0] == 256
    """
    assert subprocess.call([sys.executable, "-c", script]) == 0
