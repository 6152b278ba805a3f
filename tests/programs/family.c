/* Holds the hook's description of this MPI's family against the real mpi.h and library. */
#include "client/hook/mpi/status_layout.h"
#include "scenario.h"

#include <dlfcn.h>
#include <stddef.h>

#if defined MPI_ABI_VERSION && MPI_ABI_VERSION > 0
#define STANDARD_ABI
#endif

static struct abi described;
static const struct abi *const family = &described;

static void identify(void)
{
#ifdef STANDARD_ABI
    int major, minor;
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == ABI_STANDARD_VERSION && MPI_ABI_VERSION == ABI_STANDARD_VERSION);
    CHECK((mpi_word)MPI_BYTE == ABI_STANDARD_BYTE);
    described = abi_standard;
    const struct status_setters set = {dlsym(RTLD_DEFAULT, "MPI_Status_set_elements_x"),
                                       dlsym(RTLD_DEFAULT, "MPI_Status_set_cancelled")};
    CHECK(status_layout_learn(&described.status, set));
#elif defined OPEN_MPI
    described = abi_open_mpi;
    CHECK(dlsym(RTLD_DEFAULT, family->marker) != NULL);
#else
    described = abi_mpich;
    CHECK(dlsym(RTLD_DEFAULT, family->marker) && !dlsym(RTLD_DEFAULT, abi_open_mpi.marker));
#endif
}

static mpi_word value_of(struct abi_handle handle)
{
    return handle.symbol ? (mpi_word)dlsym(RTLD_DEFAULT, handle.symbol) : handle.value;
}

static void check_handles(void)
{
    CHECK(family->handle_bytes == sizeof(MPI_Comm));
    CHECK(family->handle_bytes == sizeof(MPI_Datatype));
    CHECK(family->handle_bytes == sizeof(MPI_Request));
    CHECK(value_of(family->comm_world) == (mpi_word)MPI_COMM_WORLD);
    CHECK(family->handle_bytes == sizeof(MPI_Win) && sizeof(MPI_File) == sizeof(mpi_word));
    CHECK(value_of(family->no_op) == (mpi_word)MPI_NO_OP);
    CHECK(family->lock_exclusive == MPI_LOCK_EXCLUSIVE);
    CHECK(value_of(family->comm_null) == abi_handle_at(family, &(MPI_Comm){MPI_COMM_NULL}, 0));
    const MPI_Request requests[] = {0, MPI_REQUEST_NULL, 0};
    CHECK(value_of(family->request_null) == abi_handle_at(family, requests, 1));
}

static void check_constants(void)
{
    CHECK(family->status_ignore == (mpi_word)MPI_STATUS_IGNORE);
    CHECK(family->status_ignore == (mpi_word)MPI_STATUSES_IGNORE);
    CHECK(family->in_place == (mpi_word)MPI_IN_PLACE);
    CHECK(family->proc_null == MPI_PROC_NULL);
    CHECK(family->cartesian == MPI_CART && family->graph == MPI_GRAPH);
    CHECK(family->root == MPI_ROOT);
    CHECK(family->appnum_key == MPI_APPNUM);
    CHECK(family->thread_multiple == MPI_THREAD_MULTIPLE);
    CHECK(family->error_in_status == MPI_ERR_IN_STATUS);
    _Static_assert(MPI_SUCCESS == 0, "a wrapper takes 0 for success");
    _Static_assert(MPI_UNDEFINED < 0, "no index or count is mistaken for it");
    _Static_assert(MPI_MAX_LIBRARY_VERSION_STRING <= ABI_VERSION_BYTES, "the version fits");
}

static void check_status(void)
{
    CHECK(family->status.size == sizeof(MPI_Status));
    CHECK(family->status.size <= ABI_STATUS_WORDS * sizeof(mpi_word));
    CHECK(family->status.source_at == offsetof(MPI_Status, MPI_SOURCE));
    CHECK(family->status.tag_at == offsetof(MPI_Status, MPI_TAG));
    CHECK(family->status.error_at == offsetof(MPI_Status, MPI_ERROR));
    for (MPI_Count bytes = 0; bytes < (MPI_Count)1 << 44; bytes = bytes * 3 + 1) {
        MPI_Status status;
        memset(&status, 0xff, sizeof status);
        MPI_Status_set_elements_x(&status, MPI_BYTE, bytes);
        MPI_Status_set_cancelled(&status, 0);
        CHECK(abi_received_bytes(family, &status) == (uint64_t)bytes);
        MPI_Status_set_cancelled(&status, 1);
        CHECK(abi_received_bytes(family, &status) == 0);
    }
}

int main(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    CHECK(level == MPI_THREAD_MULTIPLE);
    identify();
    check_handles();
    check_constants();
    check_status();
    return MPI_Finalize();
}
