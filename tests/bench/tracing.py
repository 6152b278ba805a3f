"""What --trace adds to a call and to real programs, beside Debian's EZTrace.

Another library on the command line, such as an earlier release's hook, is what the untraced hook is
held against."""

import shutil
import sys

import harness
import traces
import wire
from applications import INPUTS, logged
from rig import differences, estimated_s, printed_figures, ratios

CALLS_PER_REPEAT = {"null_send": 1, "halo": 3, "allreduce": 1}
TRACED_NS, UNTRACED_NS, SHARE_OF_EZTRACE, EZTRACE_BYTES, APPLICATION_PCT = 10, 1, 1 / 5, 43.5, 2


def bytes_in(folder, pattern):
    size = sum(path.stat().st_size for path in folder.rglob(pattern))
    shutil.rmtree(folder)
    return size


def time_pattern(rig, pattern, variant):
    command = [rig.built("callcost"), rig.built("clockwrap.so"), pattern]
    results = rig.site.folder / "traced"
    prefix = {"traced": [harness.MPIWATCH, "--dir", results, "--trace"],
              "eztrace": ["eztrace", "-t", "openmpi"]}.get(variant, [])
    figures = printed_figures(rig.launch(variant, *prefix, *command)[0])
    figures["share"] = figures["added"] / figures["clockwrap"]
    if variant == "eztrace":
        figures["bytes"] = (bytes_in(rig.site.folder / "callcost_trace", "*.evt")
                            / (2 * figures["repeats"] * CALLS_PER_REPEAT[pattern]))
    elif variant == "traced":
        figures["bytes"] = bytes_per_call(results)
    return figures


def bytes_per_call(results):
    """Of the first blocks of each file, since the agent may fall behind such a loop."""
    calls = size = 0
    for path in results.glob("*.mpt"):
        for _, (_, _, payload) in zip(range(4), traces.frames(path)):
            calls += sum(map(traces.calls_in, traces.events_of(traces.decode(payload))))
            size += len(payload) + wire.HEADER_BYTES
    shutil.rmtree(results)
    return size / calls


def calls(rig):
    for pattern, per_repeat in CALLS_PER_REPEAT.items():
        samples = rig.interleave([*rig.libraries, "traced", "eztrace"],
                                 lambda variant: time_pattern(rig, pattern, variant))
        hook, traced, eztrace = (samples[name] for name in ("hook", "traced", "eztrace"))

        def added_ns(more, less):
            """Each launch's figure is in units of its own clockwrap, so the speed cancels."""
            return [share * unit / per_repeat for share, unit
                    in zip(differences(more["share"], less["share"]), hook["clockwrap"])]

        for name, figures in samples.items():
            rig.show(f"{pattern}: {name} adds, ns a call",
                     [ns / per_repeat for ns in figures["added"]])
        rig.show(f"{pattern}: traced less hook, ns a call", added_ns(traced, hook), TRACED_NS)
        for name in rig.others:
            rig.show(f"{pattern}: hook less {name}, ns a call", added_ns(hook, samples[name]),
                     UNTRACED_NS)
        rig.show(f"{pattern}: traced / eztrace", ratios(traced["share"], eztrace["share"]),
                 SHARE_OF_EZTRACE)
        rig.show(f"{pattern}: eztrace, bytes a call", eztrace["bytes"])
        rig.show(f"{pattern}: traced, bytes a call", traced["bytes"],
                 EZTRACE_BYTES * SHARE_OF_EZTRACE)


def time_application(rig, command, log, time_pattern):
    """The machine's speed drifts by more than a trace costs, so the target is held against the sum
    of the costs: the hook's own estimate, which has the trace's steps, and the agent's CPU time."""
    def measure(variant):
        agent_before_s = rig.agent_cpu_s()
        _, report = rig.launch(variant, "MPIWATCH_TRACE=all", *command)
        figures = {"s": logged(rig.site.folder / log, time_pattern)}
        if report:
            if "trace" in str(report["notes"]).lower():
                print(f"  note: {report['notes']}", file=sys.stderr)
            figures["calls"] = sum(row["calls"] for row in report["functions"]) / 2
            figures["agent_pct"] = 100 * (rig.agent_cpu_s() - agent_before_s) / figures["s"]
            figures["pct"] = figures["agent_pct"] + 100 * estimated_s(report) / figures["s"]
        return figures

    bare, traced = rig.interleave(["bare", "hook"], measure).values()
    rig.show(f"{command[0]}: bare, s", bare["s"])
    rig.show(f"{command[0]}: traced / bare", ratios(traced["s"], bare["s"]))
    rig.show(f"{command[0]}: calls a rank", traced["calls"])
    rig.show(f"{command[0]}: agent's CPU time, %", traced["agent_pct"])
    rig.show(f"{command[0]}: hook, trace and agent, %", traced["pct"], APPLICATION_PCT)


def applications(rig):
    script = rig.site.folder / "short.lammps"
    script.write_text((INPUTS / "liquid.lammps").read_text().replace("run 4000", "run 2000"))
    time_application(rig, ["lmp", "-in", script, "-screen", "none"], "log.lammps",
                     r"^Loop time of (\S+)")
    time_application(rig, ["cp2k.psmp", "-i", INPUTS / "water.cp2k", "-o", "cp2k.log"], "cp2k.log",
                     r"^ CP2K +1 +1\.0 +\S+ +\S+ +\S+ +(\S+)")
