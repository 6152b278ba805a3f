#include "client/aggctl/trace/otf2/archive.h"

#include "client/aggctl/trace/otf2/translate.h"
#include "client/aggctl/views/output_file.h"

#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDS_BETWEEN_CHECKS = 1 << 16 };

struct writing {
    struct traced_run *run;
    OTF2_Archive *archive;
    struct otf2_definitions definitions;
    struct sorter *sorter;
    OTF2_AttributeList *attributes;
    uint64_t *record_counts; /* by lane */
    jmp_buf abandon;
    OTF2_ErrorCode failure;
    OTF2_EvtWriter *writer; /* of the lane that is being written */
    uint64_t records;
};

/* Once a write has failed, the library crashes as it closes that file. So it is never returned to,
 * and what it holds stays until the program ends. */
static OTF2_ErrorCode abandon_library(void *context, const char *file, uint64_t line,
                                      const char *function, OTF2_ErrorCode code, const char *format,
                                      va_list arguments)
{
    (void)file, (void)line, (void)function, (void)format, (void)arguments;
    struct writing *writing = context;
    if (code <= OTF2_SUCCESS) /* a warning */
        return code;
    writing->failure = code;
    longjmp(writing->abandon, 1);
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

/* A writer that is refused a second chunk flushes its first. It would else take 128 MB. */
static void *allocate_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location,
                            void **chunk, uint64_t bytes)
{
    (void)context, (void)type, (void)location;
    return *chunk ? NULL : (*chunk = malloc(bytes));
}

static void free_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                       bool final)
{
    (void)context, (void)type, (void)location, (void) final;
    free(*chunk);
    *chunk = NULL;
}

static int check(const struct writing *writing, struct error *err)
{
    if (writing->definitions.failed)
        return error_set(err, "out of memory");
    return output_is_interrupted() ? error_set(err, "interrupted") : 0;
}

static int begin(void *context, uint64_t span_ns, uint64_t origin_unix_ns, struct error *err)
{
    struct writing *writing = context;
    otf2_definitions_begin(&writing->definitions, span_ns, origin_unix_ns);
    return check(writing, err);
}

static int take_call(void *context, const struct replayed_call *call, struct error *err)
{
    struct writing *writing = context;
    if (otf2_translate(call, &writing->definitions, writing->sorter) != 0)
        return error_set(err, "%s", strerror(errno));
    return 0;
}

static void write_enter(const struct writing *writing, const struct otf2_record *record)
{
    const struct otf2_site *site = &writing->definitions.sites[record->words[0]];
    if (site->source != OTF2_UNDEFINED_SOURCE_CODE_LOCATION)
        OTF2_AttributeList_AddSourceCodeLocationRef(writing->attributes, ATTRIBUTE_SOURCE,
                                                    site->source);
    if (site->caller != OTF2_UNDEFINED_STRING)
        OTF2_AttributeList_AddStringRef(writing->attributes, ATTRIBUTE_CALLER, site->caller);
    OTF2_EvtWriter_Enter(writing->writer, writing->attributes, record->ns, site->region);
}

static void write_leave(const struct writing *writing, const struct otf2_record *record)
{
    const uint64_t *word = record->words;
    if (word[1])
        OTF2_AttributeList_AddUint64(writing->attributes, ATTRIBUTE_WAIT, word[1]);
    if (word[2])
        OTF2_AttributeList_AddUint32(writing->attributes, ATTRIBUTE_CAUSE, (uint32_t)word[2] - 1);
    if (word[3])
        OTF2_AttributeList_AddUint64(writing->attributes, ATTRIBUTE_POLLS, word[3]);
    OTF2_EvtWriter_Leave(writing->writer, writing->attributes, record->ns,
                         writing->definitions.sites[word[0]].region);
}

#define WRITE(kind, ...) OTF2_EvtWriter_##kind(writer, NULL, record->ns, ##__VA_ARGS__)
#define W64(index) record->words[index]
#define W32(index) (uint32_t) record->words[index]
#define W8(index) (uint8_t) record->words[index]

static OTF2_ErrorCode write_other(OTF2_EvtWriter *writer, const struct otf2_record *record)
{
    switch (record->type) {
    case RECORD_MEASUREMENT:
        return WRITE(MeasurementOnOff, W8(0));
    case RECORD_SEND:
        return WRITE(MpiSend, W32(0), W32(1), W32(2), W64(3));
    case RECORD_RECEIVE:
        return WRITE(MpiRecv, W32(0), W32(1), W32(2), W64(3));
    case RECORD_SEND_BEGIN:
        return WRITE(MpiIsend, W32(0), W32(1), W32(2), W64(3), W64(4));
    case RECORD_RECEIVE_END:
        return WRITE(MpiIrecv, W32(0), W32(1), W32(2), W64(3), W64(4));
    case RECORD_SEND_END:
        return WRITE(MpiIsendComplete, W64(0));
    case RECORD_RECEIVE_BEGIN:
        return WRITE(MpiIrecvRequest, W64(0));
    case RECORD_CANCELLED:
        return WRITE(MpiRequestCancelled, W64(0));
    case RECORD_COLLECTIVE_REQUEST:
        return WRITE(NonBlockingCollectiveRequest, W64(0));
    case RECORD_COLLECTIVE_BEGIN:
        return WRITE(MpiCollectiveBegin);
    case RECORD_COLLECTIVE_END:
        return WRITE(MpiCollectiveEnd, W8(0), W32(1), W32(2) - 1, W64(3), W64(4));
    case RECORD_COLLECTIVE_COMPLETE:
        return WRITE(NonBlockingCollectiveComplete, W8(0), W32(1), W32(2) - 1, W64(3), W64(4),
                     W64(5));
    case RECORD_WINDOW_BEGIN:
        return WRITE(RmaCollectiveBegin);
    case RECORD_WINDOW_END:
        return WRITE(RmaCollectiveEnd, W8(1),
                     OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY, W32(0),
                     OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
    case RECORD_PUT:
        return WRITE(RmaPut, W32(0), W32(1), W64(2), W64(3));
    case RECORD_GET:
        return WRITE(RmaGet, W32(0), W32(1), W64(2), W64(3));
    case RECORD_ATOMIC:
        return WRITE(RmaAtomic, W32(0), W32(1), W8(2), W64(3), W64(4), W64(5));
    case RECORD_ONE_SIDED_END:
        return WRITE(RmaOpCompleteNonBlocking, W32(0), W64(1));
    case RECORD_GROUP_SYNC:
        return WRITE(RmaGroupSync, W32(2), W32(0), W32(1));
    case RECORD_LOCK:
        return WRITE(RmaRequestLock, W32(0), W32(1), 0, W8(2));
    case RECORD_UNLOCK:
        return WRITE(RmaReleaseLock, W32(0), W32(1), 0);
    case RECORD_FLUSH:
        return WRITE(RmaSync, W32(0), W32(1), OTF2_RMA_SYNC_TYPE_MEMORY);
    default:
        return OTF2_SUCCESS;
    }
}

static int write_record(void *context, const struct otf2_record *record)
{
    struct writing *writing = context;
    if (record->type == RECORD_ENTER)
        write_enter(writing, record);
    else if (record->type == RECORD_LEAVE)
        write_leave(writing, record);
    else
        write_other(writing->writer, record);
    return ++writing->records % RECORDS_BETWEEN_CHECKS == 0 && output_is_interrupted() ? -1 : 0;
}

/* Readers look for a file of definitions beside each file of events, though ours is empty. */
static int write_lane(struct writing *writing, size_t index, struct error *err)
{
    const struct trace_lane *lane = &writing->run->lanes[index];
    const OTF2_LocationRef location = otf2_location_of(lane->rank, lane->thread);
    writing->writer = OTF2_Archive_GetEvtWriter(writing->archive, location);
    if (!writing->writer || sorter_read(writing->sorter, index, write_record, writing) != 0)
        return check(writing, err) != 0 ? -1 : error_set(err, "%s", strerror(errno));
    OTF2_EvtWriter_GetNumberOfEvents(writing->writer, &writing->record_counts[index]);
    OTF2_Archive_CloseEvtWriter(writing->archive, writing->writer);
    OTF2_Archive_CloseDefWriter(writing->archive,
                                OTF2_Archive_GetDefWriter(writing->archive, location));
    return check(writing, err);
}

/* A group of all ranks has to fit in one. */
static uint64_t definition_chunk_bytes(uint32_t world_size)
{
    uint64_t bytes = OTF2_CHUNK_SIZE_MIN;
    while (bytes < OTF2_CHUNK_SIZE_MAX && bytes < 10 * (uint64_t)world_size)
        bytes *= 2;
    return bytes;
}

static int open_archive(struct writing *writing, const char *folder, const char *name,
                        struct error *err)
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = always_flush};
    static const OTF2_MemoryCallbacks memory = {allocate_chunk, free_chunk};
    const struct traced_run *run = writing->run;
    writing->sorter = sorter_create(folder, run->lane_count);
    writing->attributes = OTF2_AttributeList_New();
    writing->record_counts = calloc(run->lane_count, sizeof *writing->record_counts);
    if (!writing->sorter || !writing->record_counts)
        return error_set(err, "%s", strerror(errno));
    OTF2_Archive *archive = writing->archive =
        OTF2_Archive_Open(folder, name, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                          definition_chunk_bytes(run->source->world_size), OTF2_SUBSTRATE_POSIX,
                          OTF2_COMPRESSION_NONE);
    if (!archive)
        return error_set(err, "out of memory");
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, OTF2_CREATOR " " MPIWATCH_VERSION);
    OTF2_Archive_SetDescription(archive, run->title);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    writing->definitions.writer = OTF2_Archive_GetGlobalDefWriter(archive);
    return check(writing, err);
}

static int fill_archive(struct writing *writing, struct error *err)
{
    const struct replay_visitor visitor = {.begin = begin, .call = take_call, .context = writing};
    if (traced_run_replay(writing->run, &visitor, err) != 0)
        return -1;
    for (size_t i = 0; i < writing->run->lane_count; i++)
        if (write_lane(writing, i, err) != 0)
            return -1;
    OTF2_Archive_CloseEvtFiles(writing->archive);
    OTF2_Archive_CloseDefFiles(writing->archive);
    otf2_definitions_finish(&writing->definitions, writing->record_counts);
    return check(writing, err);
}

static int use_library(struct writing *writing, const char *folder, const char *name,
                       struct error *err)
{
    if (setjmp(writing->abandon) != 0)
        return error_set(err, "%s", OTF2_Error_GetDescription(writing->failure));
    const bool filled =
        open_archive(writing, folder, name, err) == 0 && fill_archive(writing, err) == 0;
    if (writing->archive)
        OTF2_Archive_Close(writing->archive);
    return filled ? 0 : -1;
}

int otf2_write_archive(struct traced_run *run, const char *folder, const char *name,
                       struct error *err)
{
    struct writing writing = {.run = run, .definitions.run = run};
    OTF2_Error_RegisterCallback(abandon_library, &writing);
    const int result = use_library(&writing, folder, name, err);
    if (writing.attributes)
        OTF2_AttributeList_Delete(writing.attributes);
    OTF2_Error_RegisterCallback(NULL, NULL);
    otf2_definitions_clear(&writing.definitions);
    sorter_destroy(writing.sorter);
    free(writing.record_counts);
    return result;
}
