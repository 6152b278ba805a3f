"""The hook harms no program, whatever that does and whatever becomes of the agent."""

import json
import os
import re
import shlex
import socket
import sys
from pathlib import Path

import pytest

from harness import (HOOK, OPENMP, PROGRAMS, ROOT, by, eventually, finish, mpirun, program, run,
                     start)

LIBRARIES = PROGRAMS / "libraries"


def host(mpi, scenario, preload=HOOK, ranks=1, prefix=()):
    return [*mpirun(mpi), "-n", ranks, *prefix, "env", f"LD_PRELOAD={preload}", "MPIWATCH_JOB=1",
            program(mpi, "host"), scenario]


def functions(site, **options):
    return by("name", site.report("1", **options)["functions"])


def python(script, **env):
    done = run(sys.executable, "-c", script, env={"LD_PRELOAD": HOOK, **env})
    return done.stdout + done.stderr


@pytest.fixture
def listener(folder):
    """A socket like the agent's, on which the test sees the offers themselves."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as listener:
        listener.bind(str(folder / "offers.sock"))
        listener.listen()
        yield listener


def offers(listener):
    count = 0
    try:
        while True:
            listener.accept()[0].close()
            count += 1
    except BlockingIOError:
        return count


def test_clang_accepts_its_sources(folder):
    run("cmake", "-S", ROOT, "-B", folder, "-DMPIWATCH_WERROR=ON", env={"CC": "clang"})
    run("cmake", "--build", folder, "--target", "libdl_stub")
    units = [unit for unit in json.loads(Path("compile_commands.json").read_text())
             if "/hook.dir/" in unit["command"]]
    assert units
    for unit in units:
        run(*shlex.split(unit["command"]), "-fsyntax-only", cwd=unit["directory"])


def test_it_needs_glibc_alone_and_exports_no_name_of_its_own():
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", HOOK).stdout)
    assert sorted(needed) == ["libc.so.6", "libdl.so.2"]
    assert "PATH" not in run("readelf", "-d", HOOK).stdout
    exported = re.findall(r" [^A] (\w+)", run("nm", "-D", "--defined-only", HOOK).stdout)
    plain = {name for name in exported if name.startswith(("MPI_", "MPIX_"))}
    assert "MPI_Send" in plain
    fortran = {name.lower() + suffix for name in plain
               for suffix in ("_", "_f08_", "_f08ts_", "_f08ts_large_")}
    assert set(exported) - fortran == plain | {"P" + name for name in plain} | {
        "__asan_default_options", "mpiwatch_openmp_host", "sched_yield"}
    imported = set(re.findall(r"^\w+", run("nm", "-Dju", HOOK).stdout, re.M))
    assert "sendmsg" in imported
    assert not imported & {"exit", "_exit", "abort", "__assert_fail", "pthread_create", "signal",
                           "sigaction", "setlocale", "write", "fprintf", "stderr", "stdout",
                           "malloc", "calloc", "realloc", "free"}


@pytest.mark.parametrize("library", [HOOK, OPENMP], ids=["hook", "openmp"])
def test_no_instruction_can_raise_a_floating_point_flag(library):
    code = run("objdump", "-d", "--no-show-raw-insn", library).stdout
    mnemonics = set(re.findall(r"^ *[0-9a-f]+:\t(\w+)", code, re.M))
    assert "ret" in mnemonics
    arithmetic = re.compile(r"f.*|[su]cvtf|v?cvt.*|"
                            r"v?(add|sub|mul|div|sqrt|min|max|u?comi|cmp\w*|round)[sp][sd]")
    assert not [name for name in mnemonics - {"fmov", "fs"} if arithmetic.fullmatch(name)]
    assert not re.findall(r"^(strtod|strtof|strtold|atof|\w*scanf)\b",
                          run("nm", "-Dju", library).stdout, re.M)


def test_floating_point_flags_are_untouched():
    run(*host("mpich", "keeps_float_flags"), env={"MPIWATCH_MAX_TIME": "1.1s"})


def test_a_leak_checker_finds_nothing_of_its_own(site):
    run("mpicc.mpich", "-D_GNU_SOURCE", "-fsanitize=address", ROOT / "tests/programs/host.c", "-lm",
        "-o", "host")
    run(*mpirun("mpich"), "-n", 2, "env", f"LD_PRELOAD={HOOK} {OPENMP}", "MPIWATCH_JOB=1",
        "MPIWATCH_HOTSPOTS=all", "./host", "jumps",
        env={**site.env, "HWLOC_PLUGINS_PATH": "/nonexistent"})
    assert functions(site)["MPI_Sendrecv"]["calls"] == 6


def test_a_receive_counts_however_it_completes(site, mpi):
    run(*host(mpi, "completes_without_waits"), env=site.env)
    assert functions(site)["MPI_Irecv"]["received_bytes"] == 4 * (1 + 2 + 4)
    assert "The bytes of 1 request are missing" in str(site.report("1")["notes"])


def test_a_process_without_mpi_is_as_bare():
    look = ["sh", "-c", "ls /proc/self/fd; grep -E '^(Threads|SigCgt)' /proc/self/status"]
    hooked = run(*look, env={"LD_PRELOAD": HOOK, "LD_BIND_NOW": 1, "MPIWATCH_DISABLE": "?"})
    assert (hooked.stdout, hooked.stderr) == (run(*look).stdout, "")


def test_a_call_with_no_mpi_behind_it_gets_an_error():
    assert python("import ctypes; us = ctypes.CDLL(None)\n"
                  "print(us.MPI_Init(0, 0) > 0, us.PMPI_Barrier(0) > 0)") == "True True\n"


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_a_serial_stand_in_gets_its_calls(listener, scope):
    assert python(f"import ctypes as c\n"
                  f"print(c.CDLL('{LIBRARIES}/libsolver.so', c.{scope}).solve())",
                  MPIWATCH_SOCKET=listener.getsockname()) == "42\n"
    assert offers(listener) == 0


def test_a_private_stand_in_and_a_real_mpi_each_get_their_own_calls():
    assert python(f"import ctypes; print(ctypes.CDLL('{LIBRARIES}/libsolver.so').solve())\n"
                  "from mpi4py import MPI; MPI.COMM_WORLD.Barrier(); print(MPI.COMM_WORLD.size)"
                  ) == "42\n1\n"


def test_two_private_fortran_stand_ins_each_get_their_own_calls():
    assert python(f"import ctypes as c\n"
                  f"both = [c.CDLL('{LIBRARIES}/libstand-in-%d.so' % n) for n in (1, 2)]\n"
                  f"print([library.solve() for library in both * 2])") == "[41, 42, 41, 42]\n"


def test_two_mpis_in_one_process_go_uncollected(listener):
    env = {"MPIWATCH_SOCKET": listener.getsockname()}
    run(*host("openmpi", "exchange", f"{HOOK}:libmpi.so.40"), env=env)
    assert offers(listener) == 2
    run(*host("openmpi", "exchange", f"{HOOK}:libmpi.so.40:libmpich.so.12"), env=env)
    assert offers(listener) == 0


@pytest.mark.parametrize("order", ["{tool}:{hook}", "{hook}:{tool}"])
def test_another_tool_works_beside_it(site, mpi, order):
    preload = order.format(tool=LIBRARIES / f"libtool-{mpi}.so", hook=HOOK)
    assert run(*host(mpi, "exchange", preload), env=site.env).stdout == "the tool saw 3 calls\n"
    assert {name: row["calls"] for name, row in functions(site).items()} == {
        "MPI_Init_thread": 1, "MPI_Sendrecv": 1, "MPI_Finalize": 1}


@pytest.mark.parametrize("where", ["in_callback", "in_constructor"])
def test_a_thread_that_keeps_a_lock_of_the_loader_holds_no_call_up(site, mpi, where):
    run(*mpirun(mpi), "-n", 1, "env", f"LD_PRELOAD={HOOK} {OPENMP}", "MPIWATCH_JOB=1",
        "MPIWATCH_HOTSPOTS=all", program(mpi, "loader"), where,
        env={**site.env, "PLUGIN": LIBRARIES / "libkeeps-lock.so"})
    counted = functions(site)
    assert counted["MPI_Neighbor_allgather"]["received_bytes"] == 8
    assert counted["MPI_Comm_free"]["calls"] == 1 and "MPI_Barrier" not in counted
    assert ("MPI_Allreduce", "reduce_for") in {(row["function"], row["caller"])
                                               for row in site.report("1")["sites"]}


def test_a_python_callback_of_the_loader_waits_for_a_call_that_keeps_the_interpreter(site):
    """As threadpoolctl's does. PyDLL calls without giving up the interpreter's lock."""
    assert python("""if True:
        import ctypes as c, threading, time
        from mpi4py import MPI
        mpi, inside, done = c.PyDLL(MPI.__file__), threading.Event(), threading.Event()
        barrier = mpi.MPI_Barrier
        visit = c.CFUNCTYPE(c.c_int)(lambda: inside.set() or done.wait())
        threading.Thread(target=c.CDLL("libc.so.6").dl_iterate_phdr, args=(visit, None)).start()
        inside.wait()
        for _ in range(3):
            time.sleep(0.2)
            barrier(c.c_void_p(MPI._handleof(MPI.COMM_WORLD)))
        done.set()""", MPIWATCH_JOB=1, **site.env) == ""
    assert functions(site)["MPI_Barrier"]["calls"] == 3


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="its stacks are switched by x86-64 code")
def test_a_walk_never_reads_a_guard_page_above_a_stack(site):
    run(*mpirun("mpich"), "-n", 1, "env", f"LD_PRELOAD={HOOK}", "MPIWATCH_JOB=1",
        program("mpich", "crossed_stacks"), env=site.env)
    assert functions(site)["MPI_Barrier"]["calls"] == 5


def test_wrong_calls_fail_as_bare_and_move_no_bytes(site, mpi):
    if mpi.endswith("-abi"):
        pytest.skip("these libraries end the program at such calls, with or without the hook")
    hooked = run(*host(mpi, "mistakes", ranks=2), env=site.env).stdout
    assert hooked == run(*host(mpi, "mistakes", "", ranks=2)).stdout
    assert ": 0" not in hooked
    counted = functions(site)
    assert (counted["MPI_Send"]["calls"], counted["MPI_Send"]["sent_bytes"]) == (6, 36)
    assert counted["MPI_Irecv"]["received_bytes"] == 4


def test_counting_goes_on_after_a_jump_out_of_an_error_handler(site, mpi):
    run(*host(mpi, "jumps"), env=site.env)
    counted = functions(site)
    assert (counted["MPI_Send"]["calls"], counted["MPI_Sendrecv"]["calls"]) == (2, 3)


def test_counting_goes_on_after_an_exception_from_an_error_handler(site):
    run("mpicxx.mpich", "-O2", ROOT / "tests/programs/throws.cpp", "-o", "throws")
    run(*mpirun("mpich"), "-n", 1, "env", f"LD_PRELOAD={HOOK}", "MPIWATCH_JOB=1", "./throws",
        env=site.env)
    counted = functions(site)
    assert (counted["MPI_Send"]["calls"], counted["MPI_Barrier"]["calls"]) == (3, 3)


def test_an_error_handler_may_finalize(site, mpi):
    run(*host(mpi, "finalizes_in_handler"), env=site.env)
    assert site.report("1")["state"] == "finished"
    assert functions(site)["MPI_Send"]["calls"] == 1


def test_finalizing_inside_an_untimed_poll_leaves_the_work_before_it_compute(site, mpi):
    run(*host(mpi, "finalizes_in_poll"), env={**site.env, "OMPI_MCA_mpi_yield_when_idle": 0})
    assert functions(site)["MPI_Iprobe"]["calls"] == 201
    assert site.report("1")["ranks"][0]["compute_s"] >= 0.29


def test_a_forked_child_neither_counts_nor_holds_the_segment(site, mpi):
    run(*host(mpi, "forks"), env=site.env)
    counted = functions(site)
    assert counted["MPI_Sendrecv"]["calls"] == 2 and "MPI_Send" not in counted


def test_errno_and_signals_are_untouched():
    run(*host("mpich", "keeps_errno"))
    assert (run(*host("mpich", "shows_signals")).stdout
            == run(*host("mpich", "shows_signals", "")).stdout)


def test_a_descriptor_that_the_program_has_taken_over_is_left_alone(listener):
    run(*host("mpich", "takes_descriptor"), env={"MPIWATCH_SOCKET": listener.getsockname()})
    assert offers(listener) == 1


def test_a_small_file_size_limit_leaves_the_rank_uncollected(listener):
    run(*host("openmpi", "exchange", prefix=["prlimit", "--fsize=8000000"]),
        env={"MPIWATCH_SOCKET": listener.getsockname()})
    assert offers(listener) == 0


def test_an_agent_whose_queue_is_full_holds_nothing_up(listener):
    listener.listen(0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as waiting:
        waiting.connect(listener.getsockname())
        run(*host("mpich", "exchange"), env={"MPIWATCH_SOCKET": listener.getsockname()})
        assert offers(listener) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")
@pytest.mark.parametrize("owner, expected", [(0, 2), (65534, 0)])
def test_an_abstract_socket_gets_the_segment_only_from_its_own_user(folder, owner, expected):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"\0{folder}")
        os.seteuid(owner)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        run(*host("mpich", "exchange"), env={"MPIWATCH_SOCKET": f"@{folder}"})
        listener.setblocking(False)
        connections = [listener.accept()[0] for _ in range(2)]
        assert sum(bool(connection.recv(64)) for connection in connections) == expected


def test_it_can_be_disabled(listener):
    run(*host("mpich", "exchange"),
        env={"MPIWATCH_SOCKET": listener.getsockname(), "MPIWATCH_DISABLE": 1})
    assert offers(listener) == 0


def test_bad_settings_are_named_in_the_report(site):
    done = run(*host("mpich", "exchange"),
               env={**site.env, "MPIWATCH_LABLE": "x", "MPIWATCH_NAME": "n" * 5000,
                    "MPIWATCH_LABEL": " kept\r\n"})
    assert done.stdout + done.stderr == ""
    report = site.report("1")
    assert "MPIWATCH_LABLE" in str(report) and "MPIWATCH_NAME" in str(report)
    assert (report["label"], report["ranks"][0]["program"]) == ("kept", "host")


def test_an_agent_that_starts_late_gets_all_that_came_before(site):
    site.agent.stop()
    job = start(*host("mpich", "lingers"), env=site.env)
    try:
        eventually(Path("started").exists, "the job")
        site.agent.start()
        counted = functions(site, until=lambda report: report["functions"])
    finally:
        Path("go").touch()
        finish(job)
    assert counted["MPI_Sendrecv"]["calls"] == 5
