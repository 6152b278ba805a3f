"""What a library adds to a call, to MPI's start and end, and to a process without MPI."""

import os
import statistics
import sys
import time
from functools import partial

import harness
from rig import differences, estimated_s, printed_figures, ratios

# A function that each repeat calls once in each rank, and the most that the hook may add, as a
# share of what clockwrap adds.
PATTERNS = {"null_send": ("MPI_Send", 0.5), "empty_poll": ("MPI_Iprobe", 1),
            "ping_pong": ("MPI_Recv", 1), "halo": ("MPI_Waitall", 1),
            "allreduce": ("MPI_Allreduce", 1)}
NULL_SEND_SHARE_OF_OTHERS = 1 / 3
WIDE_PATTERNS = ("null_send", "ping_pong", "halo_waitall", "halo_waitany", "halo_persistent",
                 "typed_sendrecv", "two_polls", "collectives", "iallreduce", "put_flush",
                 "probe_receive")
MEAN_OF_CLOCKS, WORST_OF_CLOCKS, LONG_WAITANY_TIMES, ESTIMATE_FACTOR = 0.35, 0.6, 1.1, 1.5
INIT_MS, NO_MPI_MS, RESIDENT_KIB = 2, 0.3, 1024
SPAWNS_PER_RUN = 100


def time_pattern(rig, pattern, variant):
    output, report = rig.launch(variant, rig.built("callcost"), rig.built("clockwrap.so"), pattern)
    figures = printed_figures(output)
    figures["share"] = figures["added"] / figures["clockwrap"]
    if report:
        counted = harness.by("name", report["functions"])[PATTERNS[pattern][0]]["calls"]
        if counted != 2 * figures["repeats"]:
            sys.exit(f"the hook counted {counted} calls of {pattern}, so its cost means nothing")
        figures["estimated"] = estimated_s(report) * 1e9 / figures["repeats"]
    return figures


def calls(rig):
    for pattern, (_, most) in PATTERNS.items():
        samples = rig.interleave(rig.libraries, partial(time_pattern, rig, pattern))
        hook = samples["hook"]
        rig.show(f"{pattern}: bare, ns", hook["bare"])
        rig.show(f"{pattern}: clockwrap adds, ns", hook["clockwrap"])
        for name in rig.libraries:
            rig.show(f"{pattern}: {name} adds, ns", samples[name]["added"])
        rig.show(f"{pattern}: hook's own estimate, ns", hook["estimated"])
        rig.show(f"{pattern}: hook / clockwrap", hook["share"], most)
        # Each launch's figure is in units of its own clockwrap, so the machine's speed cancels.
        for name in rig.others if pattern == "null_send" else []:
            rig.show(f"{pattern}: hook / {name}", ratios(hook["share"], samples[name]["share"]),
                     NULL_SEND_SHARE_OF_OTHERS)


def time_wide_pattern(rig, pattern, level, variant):
    output, report = rig.launch(variant, rig.built("widecost"), pattern, level)
    figures = printed_figures(output)
    figures["share"] = figures["added"] / figures["clocks"]
    figures["times"] = 1 + figures["added"] / figures["bare"]
    if report:
        figures["estimated"] = estimated_s(report) * 1e9 / figures["calls"]
    return figures


def show_wide_pattern(rig, pattern, level):
    samples = rig.interleave(rig.libraries, partial(time_wide_pattern, rig, pattern, level))
    hook, label = samples["hook"], f"{pattern}, {level}"
    for name in rig.libraries:
        rig.show(f"{label}: {name} adds, ns", samples[name]["added"])
    if pattern == "long_waitany":
        rig.show(f"{label}: times bare", hook["times"], LONG_WAITANY_TIMES)
    else:
        rig.show(f"{label}: hook / clocks", hook["share"], WORST_OF_CLOCKS)
    factors = map(abs, ratios(hook["estimated"], hook["added"]))
    rig.show(f"{label}: estimate is off by", [max(factor, 1 / factor) for factor in factors],
             ESTIMATE_FACTOR)
    return hook["share"]


def patterns(rig):
    for level in ("single", "multiple"):
        shares = [show_wide_pattern(rig, pattern, level) for pattern in WIDE_PATTERNS]
        rig.show(f"mean, {level}: hook / clocks", list(map(statistics.mean, zip(*shares))),
                 MEAN_OF_CLOCKS)
        show_wide_pattern(rig, "long_waitany", level)


def footprint(rig):
    """Where its libraries land moves a rank's resident size by 100 KiB, so launches are many."""
    samples = rig.interleave(
        ["bare", *rig.libraries],
        lambda variant: printed_figures(rig.launch(variant, rig.built("footprint"))[0]), times=8)
    for name in rig.libraries:
        rig.show(f"{name} adds to MPI_Init and MPI_Finalize, ms", samples[name]["added_ms"],
                 INIT_MS if name == "hook" else None)
        rig.show(f"{name} adds to resident memory, KiB",
                 differences(samples[name]["resident_kib"], samples["bare"]["resident_kib"]),
                 RESIDENT_KIB if name == "hook" else None)


def no_mpi(rig):
    def spawn(variant):
        env = {"LD_PRELOAD": str(rig.libraries.get(variant, ""))}
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
        return {} if status else {"ms": (time.perf_counter() - start) * 1e3}

    samples = rig.interleave(["bare", *rig.libraries], spawn, times=SPAWNS_PER_RUN)
    rig.show("/bin/true: bare, ms", samples["bare"]["ms"])
    for name in rig.libraries:
        if len(samples[name]["ms"]) == len(samples["bare"]["ms"]):
            rig.show(f"/bin/true: {name} adds, ms",
                     differences(samples[name]["ms"], samples["bare"]["ms"]),
                     NO_MPI_MS if name == "hook" else None)
        else:
            print(f"  /bin/true fails under {name}")
            rig.missed += [name] * (name == "hook")
