"""What the script for Slurm's TaskProlog prints. cluster/test_slurm.py has it under Slurm."""

import shutil

import pytest

from harness import HOOK, OPENMP, ROOT, run


@pytest.fixture(params=[["sh"], ["bash", "--posix"]], ids=["sh", "bash"])
def prolog(request, folder):
    for source, place in [(HOOK, "lib"), (ROOT / "deploy/slurm/task-prolog", "share/mpiwatch")]:
        (folder / place).mkdir(parents=True)
        shutil.copy(source, folder / place)

    def ask(*options, **env):
        shell, *flags = request.param
        done = run(shutil.which(shell), *flags, folder / "share/mpiwatch/task-prolog",
                   f"--off-file={folder}/off", *options,
                   env={"SLURM_JOB_USER": "ada", "SLURM_JOB_PARTITION": "cpu", "PATH": "/none",
                        **env})
        return done.stdout.replace(f"{folder}/lib/libmpiwatch.so", "HOOK")
    return ask


def test_it_chooses_by_partition_or_user(prolog):
    for options in [[], ["--partitions=gpu, cpu"], ["--partitions=gpu", "--users=ada,bo"]]:
        assert prolog(*options) == "export LD_PRELOAD=HOOK\n"
    for options in [["--partitions=cpu2,c"], ["--users="], ["--users=*"], ["--user=ada"]]:
        assert prolog(*options) == ""
    assert prolog("--users=bo,,cy", SLURM_JOB_USER="") == ""


def test_repeated_options_all_count(prolog, folder):
    assert prolog("--users=ada", "--users=bo", "--off-file=/none") == "export LD_PRELOAD=HOOK\n"
    (folder / "off").touch()
    assert prolog("--off-file=/none") == ""


def test_the_users_preload_is_kept_as_text(prolog, folder):
    odd = r"libm.so.6 * $(exit) %s\n"
    assert prolog(LD_PRELOAD=odd) == f"export LD_PRELOAD={odd}:HOOK\n"
    for left_alone in ["a\nprint b", "libm.so.6:" * 400, f"{folder}/lib/libmpiwatch.so",
                       "libm.so.6 /home/ada/lib/libmpiwatch.so", "libmpiwatch.so"]:
        assert prolog(LD_PRELOAD=left_alone) == ""


def test_a_site_may_add_the_openmp_library(prolog, folder):
    assert prolog("--openmp") == "export LD_PRELOAD=HOOK\n"
    openmp = shutil.copy(OPENMP, folder / "lib")
    assert prolog() == "export LD_PRELOAD=HOOK\n"
    assert prolog("--openmp") == f"export LD_PRELOAD=HOOK:{openmp}\n"
    assert prolog("--openmp", LD_PRELOAD=openmp) == f"export LD_PRELOAD={openmp}:HOOK\n"
    (folder / "off").touch()
    assert prolog(LD_PRELOAD=f"{folder}/lib/libmpiwatch.so:{openmp}") == "unset LD_PRELOAD\n"


def test_it_notes_an_array_task_once(prolog):
    task = {"SLURM_ARRAY_JOB_ID": 12, "SLURM_ARRAY_TASK_ID": 7, "LD_PRELOAD": "libmpiwatch.so"}
    assert prolog(**task, SLURM_JOB_ID=14) == "export MPIWATCH_ARRAY_TASK=12_7=14\n"
    assert prolog(**task, SLURM_JOB_ID=20, MPIWATCH_ARRAY_TASK="12_7=14") == ""
    assert prolog(**task, SLURM_JOB_ID="14\nprint x") == ""


@pytest.mark.parametrize("cause", ["the switch", "a missing hook"])
def test_off_also_takes_back_what_a_step_inherits(prolog, folder, cause):
    hook = folder / "lib/libmpiwatch.so"
    if cause == "the switch":
        (folder / "off").touch()
    else:
        hook.unlink()
    assert prolog() == prolog(LD_PRELOAD="libm.so.6") == ""
    assert prolog(LD_PRELOAD=hook) == "unset LD_PRELOAD\n"
    assert prolog(LD_PRELOAD=f"libm.so.6:{hook}") == "export LD_PRELOAD=libm.so.6\n"
    assert prolog(LD_PRELOAD=hook, MPIWATCH_INVOCATION="1f") == ""
