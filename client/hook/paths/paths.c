/* paths.c - from the first frame of a known interpreter outwards, a call's path has the script's
 * frames in place of the machine's. A stack that was copied is cut there, since those have gone. */
#include "client/hook/paths/paths.h"

#include "client/hook/base/heap.h"
#include "client/hook/base/timebase.h"
#include "client/hook/paths/addresses.h"
#include "client/hook/paths/memo.h"
#include "client/hook/segment/names.h"
#include "client/hook/segment/path_rows.h"
#include "client/hook/segment/rows.h"
#include "client/preload/loaded.h"
#include "client/preload/loader_lock.h"
#include "common/saturating.h"

#include <sys/auxv.h>

enum {
    STEPS_MOST = 4 * PATH_DEPTH_MOST,
    /* The kernel keeps twice as much below the top of the first stack free of other mappings. */
    FIRST_STACK_BYTES = 64 * 1024 * 1024,
};

/* What only a walk needs. */
struct scratch {
    struct path_place places[PATH_DEPTH_MOST];
    struct stack_log log;
    struct memo_node nodes[1 + STACK_LOG_MOST + PATH_DEPTH_MOST];
};

static struct {
    struct memo *memo; /* NULL unless open */
    uint64_t unloads;
    uint64_t spent_ticks;
    bool is_busy; /* a signal handler may call MPI meanwhile */
    uintptr_t first_stack_top;
    struct path_rows rows;
    struct addresses *known;
    struct scratch *scratch;
    struct handle_map routines; /* their rows, by python_frame's identity */
    struct python python;
} paths;

/* The last place is kept for callers that are not known. */
struct path {
    struct path_place *places;
    size_t depth;
    struct memo_node *nodes;
    size_t node_count; /* 0 if it is not to be remembered */
};

bool paths_open(struct segment_paths *table)
{
    paths.rows.table = table;
    paths.first_stack_top = getauxval(AT_RANDOM);
    paths.routines.limit = 4 * PATH_ROUTINES_MOST;
    if (rows_populate(table, offsetof(struct segment_paths, frames)) &&
        (paths.known = addresses_create()) && (paths.scratch = heap_alloc(sizeof *paths.scratch)))
        paths.memo = heap_alloc(sizeof *paths.memo);
    return paths.memo;
}

static void follow_unloads(uint64_t unloads)
{
    if (unloads <= paths.unloads)
        return;
    addresses_forget(paths.known);
    memo_clear(paths.memo);
    paths.unloads = unloads;
}

static uint16_t add_rows(const struct path *path, enum path_use use)
{
    return path_rows_add(&paths.rows, path->places, path->depth,
                         PATH_FRAMES_MOST / PATH_FOR_INSTANT * use);
}

static bool append(struct path *path, struct path_place place)
{
    if (path->depth == PATH_DEPTH_MOST - 1 || (!place.module && !place.routine))
        return false;
    path->places[path->depth++] = place;
    return true;
}

static void cut(struct path *path)
{
    path->places[path->depth++] = (struct path_place){0};
}

static enum stack_end step(struct stack_cursor *cursor, const struct known_address *address)
{
    return address->has_row ? stack_step(cursor, &address->row) : STACK_CUT;
}

/* Appends the frames from the cursor's on. It stops at an interpreter's if it returns
 * STACK_GOES_ON. Without `has_script`, that is at any interpreter's. */
static enum stack_end append_machine_frames(struct path *path, struct stack_cursor *cursor,
                                            bool has_script)
{
    enum stack_end end = STACK_GOES_ON;
    while (end == STACK_GOES_ON) {
        struct known_address *address = addresses_find(paths.known, cursor->code);
        if (UNLIKELY(!address->is_placed))
            addresses_place(address, &paths.python);
        const bool stops =
            UNLIKELY(address->is_of_python) && (!has_script || python_is_running(&paths.python));
        if (address->is_of_python && !stops)
            path->node_count = 0;
        if ((!stops || path->depth == 0) && !append(path, address->place))
            return STACK_CUT;
        if (stops)
            break;
        end = step(cursor, address);
    }
    return end;
}

static uint64_t word_of(const struct python_frame *frame)
{
    return frame->identity + 2 * (uint64_t)frame->offset;
}

static void remember(struct path *path, uint32_t place, uint64_t word)
{
    if (!path->node_count)
        return;
    path->nodes[path->node_count - 1].next = place;
    path->nodes[path->node_count++] = (struct memo_node){word, .next = MEMO_END};
}

static bool append_script_frame(const struct python_frame *frame, void *path)
{
    uint16_t *kept = handle_map_find(&paths.routines, frame->identity), row = kept ? *kept : 0;
    if (!kept) {
        const struct segment_routine routine = python_routine(&paths.python, frame);
        row = path_rows_add_routine(&paths.rows, &routine);
        if ((kept = handle_map_put(&paths.routines, frame->identity)))
            *kept = row;
    }
    remember(path, MEMO_SCRIPT, word_of(frame));
    return !append(path, (struct path_place){python_line(&paths.python, frame), .routine = row});
}

/* Until the cursor is at this code. */
static enum stack_end pass_frames(struct stack_cursor *cursor, const void *until)
{
    enum stack_end end = STACK_GOES_ON;
    for (size_t steps = 0; end == STACK_GOES_ON && cursor->code != until; steps++)
        end = steps < STEPS_MOST ? step(cursor, addresses_find(paths.known, cursor->code))
                                 : STACK_CUT;
    return end;
}

/* Only the process's first stack is never unmapped, so only its words may be read again with no
 * question. */
static void remember_words(struct path *path, const struct stack_log *log, uintptr_t start)
{
    for (size_t i = 0; path->node_count && i < log->count; i++) {
        const uintptr_t address = (uintptr_t)log->words[i % STACK_LOG_MOST];
        if (i == STACK_LOG_MOST || log->has_failed ||
            paths.first_stack_top - start >= FIRST_STACK_BYTES ||
            address - start >= paths.first_stack_top - start)
            path->node_count = 0;
        else
            remember(path, (uint32_t)(address - start), *log->words[i]);
    }
}

/* The frames inside the site's are ours, or of a binding. */
static __attribute__((noinline)) uint16_t walk(struct stack_cursor cursor, const void *site,
                                               enum path_use use, uint64_t key)
{
    KEEP_ERRNO;
    LOADER_LOCK(is_held);
    if (!is_held)
        return 0;
    follow_unloads(loaded_counts().unloads);
    const uintptr_t start = cursor.frame_pointer_slot;
    struct scratch *scratch = paths.scratch;
    scratch->log.count = 0;
    scratch->log.has_failed = false;
    scratch->nodes[0] = (struct memo_node){key, .next = MEMO_END};
    cursor.log = &scratch->log;
    if (pass_frames(&cursor, site) != STACK_GOES_ON)
        return 0;
    struct path path = {scratch->places, 0, scratch->nodes, 1};
    enum stack_end end = append_machine_frames(&path, &cursor, true);
    remember_words(&path, &scratch->log, start);
    if (end == STACK_GOES_ON && python_walk(&paths.python, append_script_frame, &path)) {
        remember(&path, MEMO_SCRIPT, 0);
        end = STACK_TOP;
    }
    const bool is_in_script = end == STACK_GOES_ON;
    if (path.depth > 0 && end != STACK_TOP)
        cut(&path);
    const uint16_t row = add_rows(&path, use);
    /* A walk that was cut may have gone astray, into memory that will not stay readable. */
    if (row && path.node_count && (end == STACK_TOP || path.depth == PATH_DEPTH_MOST) &&
        !is_in_script) {
        path.nodes[path.node_count - 1].path = row;
        memo_add(paths.memo, path.nodes, path.node_count);
    }
    return row;
}

static bool match_script_frame(const struct python_frame *frame, void *context)
{
    const struct memo_node **node = context;
    return !(*node = memo_match(paths.memo, *node + 1, word_of(frame)));
}

/* 0 if no earlier walk was the same. */
HOT uint16_t recall(uint64_t key, uintptr_t start)
{
    const struct memo *memo = paths.memo;
    const struct memo_node *node = memo_root(memo, key);
    while (node && node->next < MEMO_SCRIPT)
        node = memo_match(memo, node + 1, *(const uintptr_t *)(start + node->next));
    if (node && UNLIKELY(node->next == MEMO_SCRIPT)) {
        KEEP_ERRNO;
        node = python_walk(&paths.python, match_script_frame, (void *)&node)
                   ? memo_match(memo, node + 1, 0)
                   : NULL;
    }
    return node ? node->path : 0;
}

static bool begin_work(void)
{
    if (!paths.memo || paths.is_busy)
        return false;
    paths.is_busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static void end_work(void)
{
    STORE_RELEASE(paths.is_busy, false);
}

__attribute__((noinline)) struct path_found paths_find(const void *site, enum path_use use,
                                                       uint64_t unloads, uint64_t now_ticks)
{
    if (!begin_work())
        return (struct path_found){.end_ticks = now_ticks};
    const struct stack_cursor cursor = STACK_CURSOR_OF_CALLER;
    const uintptr_t start = cursor.frame_pointer_slot;
    const uint64_t key =
        hash_mix_word(hash_mix_word((uintptr_t)site, start), (uintptr_t)cursor.code) | 1;
    follow_unloads(unloads);
    struct path_found found = {.row = recall(key, start)};
    if (UNLIKELY(!found.row))
        found = (struct path_found){walk(cursor, site, use, key), .was_walked = true};
    end_work();
    found.end_ticks = timebase_now();
    STORE_RELAXED(paths.spent_ticks,
                  paths.spent_ticks + saturating_between(now_ticks, found.end_ticks));
    return found;
}

static bool is_in_call(struct stack_cursor cursor)
{
    for (size_t steps = 0; steps < STEPS_MOST && !loaded_is_ours(cursor.code); steps++)
        if (step(&cursor, addresses_find(paths.known, cursor.code)) != STACK_GOES_ON)
            return false;
    return loaded_is_ours(cursor.code);
}

/* The innermost frame stands for its whole function. Like a return address, its place is one past
 * the instruction. */
static void count_stack(struct stack_cursor cursor, uint32_t samples)
{
    struct cfi_row row;
    const char *code = cursor.code;
    const bool has_row = cfi_find((uintptr_t)code, &row);
    enum stack_end end = has_row ? stack_step(&cursor, &row) : STACK_CUT;
    if (loaded_is_ours(code) || (end == STACK_GOES_ON && is_in_call(cursor)))
        return;
    const union segment_site site =
        names_locate_frame(code + 1 - (has_row ? row.into_function : 0));
    struct path path = {.places = paths.scratch->places};
    if (!append(&path, (struct path_place){site.offset, .module = site.module}))
        return;
    if (end == STACK_GOES_ON)
        end = append_machine_frames(&path, &cursor, false);
    if (end != STACK_TOP)
        cut(&path);
    const uint16_t frame = add_rows(&path, PATH_FOR_STACK);
    if (frame)
        SEGMENT_ADD(paths.rows.table->frames[frame - 1].samples, samples);
}

void paths_count_stack(struct stack_cursor cursor, uint32_t samples)
{
    KEEP_ERRNO;
    if (!begin_work())
        return;
    follow_unloads(loaded_counts().unloads);
    count_stack(cursor, samples);
    end_work();
}

uint64_t paths_spent_ticks(void)
{
    return LOAD_RELAXED(paths.spent_ticks);
}
