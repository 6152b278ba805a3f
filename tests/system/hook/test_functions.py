"""The rows of functions.def, against each mpi.h and the symbols that each library exports."""

import platform
import re
import sys

import pytest

from harness import HOOK, PROGRAMS, ROOT, mpirun, program, run

TABLE = (ROOT / "proto/functions.def").read_text()
ROWS = re.findall(r"^MPI_FUNCTION\((\w+), \w+, [\w |]+, (\w+), \w+, (.*)\)$", TABLE, re.M)
TRAITS = re.findall(r"^MPI_FUNCTION\((\w+), (\w+), ([\w |]+),", TABLE, re.M)

# The declarations that each role may stand for, without `const` and with arrays as pointers.
DECLARATIONS = {
    "other": r"(?!(float|double) \w).*",
    "comm": r"MPI_Comm (\w*comm|comm_old)",
    "new_comm": r"MPI_Comm \*\w+",
    "named_comm": r"MPI_Comm comm",
    "destination": r"int (dest|target_rank|rank)",
    "window": r"MPI_Win win",
    "file": r"MPI_File fh",
    "new_file": r"MPI_File \*fh",
    "freed_file": r"MPI_File \*fh",
    "operation": r"MPI_Op op",
    "partitions": r"int partitions",
    "partition_length": r"MPI_Count count",
    "source": r"int (source|dest)",  # MPICH 4.0 misnames that of MPI_Precv_init
    "tag": r"int (send)?tag",
    "send_tag": r"int (send)?tag",
    "receive_tag": r"int (recv)?tag",
    "group": r"MPI_Group group",
    "lock_type": r"int lock_type",
    "new_window": r"MPI_Win \*win",
    "root": r"int root",
    "count": r"COUNT (send|origin_)?count",
    "type": r"MPI_Datatype (data|send|origin_data)type",
    "send_buffer": r"void \*sendbuf",
    "send_count": r"COUNT sendcount",
    "send_counts": r"COUNT \*sendcounts",
    "send_type": r"MPI_Datatype sendtype",
    "send_types": r"MPI_Datatype \*sendtypes",
    "receive_buffer": r"void \*recvbuf",
    "receive_count": r"COUNT (recv|result_|)count",
    "receive_counts": r"COUNT \*recvcounts",
    "receive_type": r"MPI_Datatype (recv|data|result_data)type",
    "receive_types": r"MPI_Datatype \*recvtypes",
    "status": r"MPI_Status \*\w+",
    "new_request": r"MPI_Request \*request",
    "requests": r"MPI_Request \*\w+",
    "request_count": r"int (in)?count",
    "indices": r"int \*(inde?x|array_of_indices)",
    "completed": r"int \*outcount",
    "flag": r"int \*flag",
    "session": r"MPI_Session \*session",
    "peeked_request": r"MPI_Request request",
    "cancelled_request": r"MPI_Request \*request",
    "freed_request": r"MPI_Request \*request",
    "freed_comm": r"MPI_Comm \*comm",
    "freed_window": r"MPI_Win \*win",
    "changed_type": r"MPI_Datatype \*(data)?type",
    "freed_type": r"MPI_Datatype \*(data)?type",
}

# What a library may export and the hook leaves alone, after the prefix MPI_.
UNWRAPPED = "|".join([
    # Local: they only read, build or set an object in the calling process.
    r"(Type|Group|Info|Op|Status|Errhandler|Keyval|Attr|Abi|Aint|T|Grequest)_\w+",
    r"\w+_(c2f|f2c|toint|fromint|errhandler|keyval|attr|name|attach_buffer(_c)?)",
    r"(Add|Remove)_error_\w+|Error_(class|string)|(Pack|Unpack)\w*|Register_datarep(_c)?",
    r"Get_(address|count|elements|version|library_version|hw_resource_info)(_c|_x)?|Address",
    r"Comm_(rank|size|group|compare|test_inter|remote_\w+|get_info|get_parent)",
    r"Cart_(coords|get|map|rank|shift)|Cartdim_get|Dims_create|Topo_test",
    r"Graph_(get|map)|Graphdims_get|(Dist_g|G)raph_neighbors(_count)?",
    r"File_get_(amode|atomicity|byte_offset|group|info|position|type_extent(_c)?|view)",
    r"Win_(get_group|get_info|shared_query(_c)?)|Session_[gs]et_\w+",
    r"Initialized|Finalized|Query_thread|Is_thread_main|Test_cancelled|Wtime|Wtick",
    r"Alloc_mem|Free_mem|Buffer_attach(_c)?|Reduce_local(_c)?",
    # Followed, but not a row of its own.
    r"Pcontrol",
])


def plain(parameter):
    words = re.sub(r"(\w+)\[\]", r"*\1", parameter.replace("const ", "")).split()
    return " ".join(words).replace("* ", "*").replace("Datatype type", "Datatype datatype")


def symbols(name, forms):
    return ([f"MPI_{name}"] + [f"MPI_{name}_c"] * ("LARGE" in forms)
            + [f"MPIX_{name}"] * ("MPIX" in forms))


def exported(library):
    return set(re.findall(r" [TW] (P?MPIX?_[A-Z][a-z]\w*)",
                          run("nm", "-D", "--defined-only", library).stdout))


def library_of(mpi):
    return re.search(r"libmpi(ch)?\.so\S* => (\S+)", run("ldd", program(mpi, "host")).stdout)[2]


def prototypes_of(mpi):
    extensions = ["-include", "mpi-ext.h"] * (mpi == "openmpi")
    header = run(f"mpicc.{mpi}", "-E", "-P", "-include", "mpi.h", *extensions, "-xc", "/dev/null")
    return dict(re.findall(r"\bint\s+(MPIX?_\w+)\s*\(([^()]*)\)", header.stdout))


def test_every_row_matches_its_prototype(mpi):
    prototypes = prototypes_of(mpi)
    assert len(ROWS) == TABLE.count("\nMPI_FUNCTION")
    present, wrong = exported(library_of(mpi)), []
    for name, forms, row in ROWS:
        for symbol in present.intersection(symbols(name, forms)):
            count = "MPI_Count" if symbol.endswith("_c") else "int"
            roles, parameters = row.split(", "), list(map(plain, prototypes[symbol].split(",")))
            if len(roles) != len(parameters) or not all(
                    re.fullmatch(DECLARATIONS[role].replace("COUNT", count), parameter)
                    for role, parameter in zip(roles, parameters)):
                wrong.append((symbol, roles, parameters))
    assert not wrong


def having(trait):
    return {name for name, _, traits in TRAITS if trait in traits.split(" | ")}


def named(pattern, classes=r"\w+"):
    return {name for name, its_class, _ in TRAITS
            if re.fullmatch(pattern, name) and re.fullmatch(classes, its_class)}


def test_traits_follow_the_standards_names():
    on_requests = "Start|Startall|Cancel|Request_free"
    assert having("POLL") == named(r"Test\w*|Win_test|Im?probe|Parrived|Request_get_status\w*")
    assert having("PERSISTENT") == named(r"\w+_init") - {"Session_init"}
    assert having("LOCAL") == named(rf"I\w+|Bsend|{on_requests}", "POINT_TO_POINT|COLLECTIVE")
    assert having("NONBLOCKING") == having("LOCAL") - {"Bsend"} | named(
        r"R(put|get|accumulate|get_accumulate)|\w+_i(read|write|dup|flush)\w*")
    assert having("POSTS_SEND") == named(r"I[bsr]?send\w*|Bsend|Start|Startall")
    assert having("NEIGHBOURS") == named(r"(N|In)eighbor_\w+")
    assert having("JOINT") == named(
        r"File_(\w+_(all|ordered)(_begin)?|open|close|sync|preallocate|set_\w+|seek_shared)")
    assert not having("RARE") & named(r"\w+", "COMPLETION")


def test_traits_follow_the_prototypes(mpi):
    prototypes = prototypes_of(mpi)
    declared = {name: prototypes[f"MPI_{name}"] for name, *_ in ROWS if f"MPI_{name}" in prototypes}

    def taking(pattern):
        return {name for name, parameters in declared.items() if re.search(pattern, parameters)}

    assert having("POLL") & set(declared) == taking(r"int \*flag|int \*outcount") - {"Waitsome"}
    with_request = taking(r"MPI_Request (\*|array)") - named(r"(Wait|Test|Request_get_status)\w*")
    assert (having("NONBLOCKING") | having("PERSISTENT")) & set(declared) == with_request


def test_only_functions_of_mpi_4_are_missing_from_mpi_3():
    header = run("mpicc.openmpi", "-E", "-dM", "-include", "mpi.h", "-xc", "/dev/null").stdout
    present = exported(library_of("openmpi"))
    missing = {name for name, *_ in ROWS if f"MPI_{name}" not in present}
    assert missing == having("MPI4") if "MPI_VERSION 3" in header else missing <= having("MPI4")


def test_the_hook_exports_each_form_of_each_row():
    names = {symbol for name, forms, _ in ROWS for symbol in symbols(name, forms)}
    ours = exported(HOOK) - {"MPI_Pcontrol", "PMPI_Pcontrol"}
    assert ours - names == {"P" + name for name in names} and names <= ours


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 instructions")
def test_no_inlined_wrapper_builds_its_call_in_memory():
    """A struct call has over 400 bytes, and clearing them takes longer than a failed poll."""
    code = run("objdump", "-d", "--no-show-raw-insn", HOOK).stdout
    inlined = named(r"\w+", "POINT_TO_POINT|COMPLETION|COLLECTIVE|ONE_SIDED")
    bodies = [(symbol, body) for symbol, name, body in re.findall(
        r"^\w+ <((?:P?MPI|slow_path_FUNCTION)_(\w+))\S*>:\n((?:.+\n)+)", code, re.M)
        if name in inlined]
    assert {"MPI_Iprobe", "PMPI_Send"} <= dict(bodies).keys()
    assert not [symbol for symbol, body in bodies if "rep stos" in body or any(
        int(size, 16) > 400 for size in re.findall(r"sub +\$(0x\w{1,4}),%rsp", body))]


def test_all_that_is_left_unwrapped_is_local(mpi):
    left = {name for name in exported(library_of(mpi)) - exported(HOOK)
            if re.fullmatch(r"MPI_\w+|MPIX_\w+_init", name)}
    assert len(left) > 100
    assert {name for name in left if not re.fullmatch(f"MPI_({UNWRAPPED})", name)} == set()


def check_probes(mpi, *command, behind=""):
    bare, hooked = (run(*mpirun(mpi), "-n", 1, "env", f"LD_PRELOAD={preload} {behind}", *command)
                    for preload in ("", HOOK))
    assert "MPI_Ssend 1 1" in hooked.stdout and "MPI_Buffer_flush 0 0" in hooked.stdout
    assert hooked.stderr == bare.stderr
    return bare.stdout, hooked.stdout


def test_a_program_finds_only_the_functions_that_its_mpi_has(mpi):
    bare, hooked = check_probes(mpi, program(mpi, "probing"))
    assert hooked == bare


@pytest.mark.parametrize("disabled", [0, 1])
def test_so_does_a_module_that_brings_mpi_with_it(mpi, disabled):
    bare, hooked = check_probes(mpi, f"MPIWATCH_DISABLE={disabled}", sys.executable, "-c",
                                "import ctypes, sys; ctypes.CDLL(sys.argv[1]).probe()",
                                PROGRAMS / f"libraries/libprobing-{mpi}.so")
    assert hooked == bare


def test_a_function_from_a_module_with_only_the_older_hash_table_is_found():
    bare, hooked = check_probes("openmpi", program("openmpi", "probing"),
                                behind=PROGRAMS / "libraries/libshim.so")
    assert hooked == bare and "MPI_Isendrecv 1 1" in bare


def test_a_page_that_another_tool_made_writable_stays_so():
    bare, hooked = check_probes("mpich", program("mpich", "probing"),
                                behind=PROGRAMS / "libraries/libpatcher.so")
    assert hooked == bare
