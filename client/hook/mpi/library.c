#include "client/hook/mpi/library.h"

#include "client/hook/mpi/providers.h"
#include "client/hook/mpi/sessions.h"
#include "client/hook/mpi/status_layout.h"

#include <dlfcn.h>
#include <stdio.h>

/* Null if an old glibc has loaded libpthread only for a private module. */
#pragma weak pthread_key_create

#define QUESTIONS(X)                                                      \
    X(Comm_get_attr, mpi_word, int, int **, int *)                        \
    X(Comm_get_name, mpi_word, char *, int *)                             \
    X(Comm_group, mpi_word, mpi_word *)                                   \
    X(Comm_rank, mpi_word, int *)                                         \
    X(Comm_remote_group, mpi_word, mpi_word *)                            \
    X(Comm_remote_size, mpi_word, int *)                                  \
    X(Comm_size, mpi_word, int *)                                         \
    X(Comm_test_inter, mpi_word, int *)                                   \
    X(Error_class, int, int *)                                            \
    X(Get_library_version, char *, int *)                                 \
    X(Group_free, mpi_word *)                                             \
    X(Group_rank, mpi_word, int *)                                        \
    X(Group_size, mpi_word, int *)                                        \
    X(Group_translate_ranks, mpi_word, int, const int *, mpi_word, int *) \
    X(Initialized, int *)                                                 \
    X(Query_thread, int *)                                                \
    X(Status_set_cancelled, void *, int)                                  \
    X(Status_set_elements_x, void *, mpi_word, int64_t)                   \
    X(Type_size_x, mpi_word, int64_t *)                                   \
    X(Win_get_group, mpi_word, mpi_word *)

/* Older libraries lack these. */
#define OPTIONAL_QUESTIONS(X)        \
    X(Abi_get_version, int *, int *) \
    X(Group_from_session_pset, mpi_word, const char *, mpi_word *)

static struct {
    QUESTIONS(LIBRARY_DECLARE)
    OPTIONAL_QUESTIONS(LIBRARY_DECLARE)
} ask;

struct library library;

static bool find_questions(void)
{
    bool found = true;
#define REQUIRE(name, ...) found = found && ask.name;
    QUESTIONS(LIBRARY_FIND)
    OPTIONAL_QUESTIONS(LIBRARY_FIND)
    QUESTIONS(REQUIRE)
    return found;
}

/* In the library itself: a layer before it may pass for one of another family. */
static bool has_marker(const struct abi *abi)
{
    return providers_seen_from((const void *)ask.Comm_rank, abi->marker);
}

/* The standard ABI goes first, since a library that has it may show its maker's marker too. */
static bool find_abi(struct abi *abi)
{
    int major = -1, minor = -1;
    if (ask.Abi_get_version)
        ask.Abi_get_version(&major, &minor);
    if (major >= 0) {
        const struct status_setters set = {ask.Status_set_elements_x, ask.Status_set_cancelled};
        *abi = abi_standard;
        return major == ABI_STANDARD_VERSION && status_layout_learn(&abi->status, set);
    }
    *abi = has_marker(&abi_open_mpi) ? abi_open_mpi : abi_mpich;
    return has_marker(abi);
}

static mpi_word find_handle(struct abi_handle handle)
{
    if (!handle.symbol)
        return handle.value;
    /* Copy relocation gives the program its own copy, which is the one that MPI then uses. */
    void *address = dlsym(RTLD_DEFAULT, handle.symbol);
    return (mpi_word)(address ? address : next_symbol_in_mpi(handle.symbol));
}

/* A session's handle may be the layer's, so behind one we can ask only about MPI_COMM_WORLD. */
static bool can_be_asked(void)
{
    int has_world = 0;
    return !next_symbol_has_layer || (ask.Initialized(&has_world) == 0 && has_world);
}

int library_open(void)
{
    struct abi abi;
    if (!pthread_key_create || next_symbol_bind() < 0 || !find_questions() || !can_be_asked() ||
        !find_abi(&abi))
        return -1;
    library = (struct library){
        .abi = abi,
        .handle_mask = UINTPTR_MAX >> 8 * (sizeof(mpi_word) - abi.handle_bytes),
        .comm_world = find_handle(abi.comm_world),
        .comm_null = find_handle(abi.comm_null),
        .request_null = find_handle(abi.request_null),
        .no_op = find_handle(abi.no_op),
    };
    return library_is_open() ? 0 : -1;
}

bool library_is_open(void)
{
    return library.comm_world && library.comm_null && library.request_null;
}

void library_add_session(mpi_word session)
{
    KEEP_ERRNO;
    /* Each session has a thread level of its own, and two may be in use at once. */
    int level = library.abi.thread_multiple;
    if (session == SESSION_OF_MPI_INIT)
        ask.Query_thread(&level);
    if (level == library.abi.thread_multiple)
        library.concurrent = true;
    if (session == SESSION_OF_MPI_INIT || !next_symbol_has_layer)
        sessions_add(session);
}

static bool find_world_group(mpi_word session, mpi_word *group)
{
    if (session == SESSION_OF_MPI_INIT)
        return ask.Comm_group(library.comm_world, group) == 0;
    return session != SESSION_NONE && ask.Group_from_session_pset &&
           ask.Group_from_session_pset(session, "mpi://WORLD", group) == 0;
}

/* The first clause of "Open MPI v4.1.4, package: ..." or "MPICH Version:\t4.0.2\n...". */
static void describe_version(char *out, size_t size)
{
    static char version[ABI_VERSION_BYTES];
    int length = 0;
    ask.Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';

    size_t used = 0;
    char *rest = NULL;
    for (const char *word = strtok_r(version, " \t:", &rest); word && used < size;
         word = strtok_r(NULL, " \t:", &rest)) {
        if (strcmp(word, "Version") != 0)
            used += (size_t)snprintf(out + used, size - used, "%s%s", used ? " " : "", word);
    }
}

void library_describe(struct segment_identity *identity)
{
    const mpi_word session = sessions_borrow();
    mpi_word world = 0;
    int rank = 0, size = 0, *appnum = NULL, found = 0;
    if (find_world_group(session, &world)) {
        ask.Group_rank(world, &rank);
        ask.Group_size(world, &size);
        ask.Group_free(&world);
    }
    if (session == SESSION_OF_MPI_INIT)
        ask.Comm_get_attr(library.comm_world, library.abi.appnum_key, &appnum, &found);
    sessions_return();
    identity->world_rank = (uint32_t)rank;
    identity->world_size = (uint32_t)size;
    identity->appnum = found && *appnum > 0 ? (uint32_t)*appnum : 0;
    describe_version(identity->library, sizeof identity->library);
}

uint64_t library_type_bytes(mpi_word type)
{
    KEEP_ERRNO;
    int64_t bytes = 0;
    ask.Type_size_x(type, &bytes);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

struct communicator library_communicator(mpi_word comm)
{
    KEEP_ERRNO;
    struct communicator communicator = {0};
    int inter = 0;
    ask.Comm_rank(comm, &communicator.rank);
    ask.Comm_size(comm, &communicator.size);
    ask.Comm_test_inter(comm, &inter);
    if (inter)
        ask.Comm_remote_size(comm, &communicator.remote_size);
    return communicator;
}

void library_name(mpi_word comm, char name[SEGMENT_NAME_BYTES])
{
    KEEP_ERRNO;
    char whole[ABI_NAME_BYTES] = "";
    int length = 0;
    ask.Comm_get_name(comm, whole, &length);
    memcpy(name, whole, SEGMENT_NAME_BYTES - 1);
    name[SEGMENT_NAME_BYTES - 1] = '\0';
}

static int ask_group(mpi_word owner, enum group_kind kind, mpi_word *group)
{
    if (kind == GROUP_OF_WINDOW)
        return ask.Win_get_group(owner, group);
    return (kind == GROUP_REMOTE ? ask.Comm_remote_group : ask.Comm_group)(owner, group);
}

int library_window_size(mpi_word window)
{
    KEEP_ERRNO;
    mpi_word group = 0;
    int size = 0;
    if (ask.Win_get_group(window, &group) == 0) {
        ask.Group_size(group, &size);
        ask.Group_free(&group);
    }
    return size;
}

int library_group_size(mpi_word group)
{
    KEEP_ERRNO;
    int size = 0;
    ask.Group_size(group, &size);
    return size;
}

void library_world_ranks(mpi_word owner, enum group_kind kind, int count, const int *ranks,
                         int *world_ranks)
{
    KEEP_ERRNO;
    mpi_word group = 0, world = 0;
    for (int i = 0; i < count; i++)
        world_ranks[i] = -1;
    if (kind == GROUP_ITSELF)
        group = owner;
    else if (ask_group(owner, kind, &group) != 0)
        return;
    if (find_world_group(sessions_borrow(), &world)) {
        ask.Group_translate_ranks(group, count, ranks, world, world_ranks);
        ask.Group_free(&world);
    }
    sessions_return();
    if (kind != GROUP_ITSELF)
        ask.Group_free(&group);
}

bool library_error_is_in_status(int error)
{
    KEEP_ERRNO;
    int class = 0;
    return ask.Error_class(error, &class) == 0 && class == library.abi.error_in_status;
}
