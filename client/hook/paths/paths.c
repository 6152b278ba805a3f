/* paths.c - from the first frame of a known interpreter outwards, a call's path has the script's
 * frames in place of the machine's. A stack that was copied is cut there, since those have gone. */
#include "client/hook/paths/paths.h"

#include "client/hook/base/timebase.h"
#include "client/hook/paths/addresses.h"
#include "client/hook/segment/names.h"
#include "client/hook/segment/path_rows.h"
#include "client/hook/segment/rows.h"
#include "client/preload/loaded.h"
#include "client/preload/loader_lock.h"
#include "common/saturating.h"

#include <sys/auxv.h>

enum {
    STEPS_MOST = 4 * PATH_DEPTH_MOST,
    /* Between the outermost frame and the kernel's bytes above it lie only the pointers to the
     * arguments and the environment. Another stack is further away. */
    ARGUMENT_POINTER_BYTES = 64 * 1024,
};

static struct {
    struct path_rows rows;
    struct addresses *known;
    struct python python;
    struct handle_map routines; /* their rows, by python_frame's identity */
    /* What walks have seen of the process's first stack, which is never unmapped. */
    struct stack_range first_stack;
    uint64_t spent_ticks;
    bool is_walking; /* a signal handler may call MPI meanwhile */
} paths;

/* The last place is kept for callers that are not known. */
struct path {
    struct path_place *places;
    size_t depth;
};

bool paths_open(struct segment_paths *table)
{
    paths.rows.table = table;
    paths.routines.limit = 4 * PATH_ROUTINES_MOST;
    if (rows_populate(table, offsetof(struct segment_paths, frames)))
        paths.known = addresses_create();
    return paths.known;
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
        if ((!stops || path->depth == 0) && !append(path, address->place))
            return STACK_CUT;
        if (stops)
            break;
        end = step(cursor, address);
    }
    return end;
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
    return !append(path, (struct path_place){frame->line, .routine = row});
}

/* Until the cursor is at this code, or with NULL as far as it goes. */
static enum stack_end pass_frames(struct stack_cursor *cursor, const void *until)
{
    enum stack_end end = STACK_GOES_ON;
    for (size_t steps = 0; end == STACK_GOES_ON && cursor->code != until; steps++)
        end = steps < STEPS_MOST ? step(cursor, addresses_find(paths.known, cursor->code))
                                 : STACK_CUT;
    return end;
}

static void learn_first_stack(struct stack_cursor cursor)
{
    const uintptr_t low = cursor.stack_pointer;
    if (pass_frames(&cursor, NULL) == STACK_TOP &&
        getauxval(AT_RANDOM) - cursor.stack_pointer < ARGUMENT_POINTER_BYTES)
        paths.first_stack = (struct stack_range){low, cursor.stack_pointer, 0};
}

/* The frames inside the site's are ours, or of a binding. */
static __attribute__((noinline)) size_t walk(const void *site, struct path_place *places)
{
    LOADER_LOCK(is_held);
    if (!is_held)
        return 0;
    addresses_follow_unloads(paths.known);
    struct stack_cursor cursor = stack_cursor_here();
    cursor.known = paths.first_stack;
    if (UNLIKELY(cursor.stack_pointer - cursor.known.low >= cursor.known.high - cursor.known.low))
        learn_first_stack(cursor);
    if (pass_frames(&cursor, site) != STACK_GOES_ON)
        return 0;
    struct path path = {places, 0};
    const enum stack_end end = append_machine_frames(&path, &cursor, true);
    if (path.depth > 0 && end != STACK_TOP &&
        !(end == STACK_GOES_ON && python_walk(&paths.python, append_script_frame, &path)))
        cut(&path);
    return path.depth;
}

static bool begin_walk(void)
{
    if (!paths.known || paths.is_walking)
        return false;
    paths.is_walking = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static void end_walk(void)
{
    STORE_RELEASE(paths.is_walking, false);
}

size_t paths_walk(const void *site, struct path_place places[PATH_DEPTH_MOST], uint64_t *ticks)
{
    KEEP_ERRNO;
    if (!begin_walk())
        return 0;
    const size_t depth = walk(site, places);
    end_walk();
    const uint64_t began_ticks = *ticks;
    *ticks = timebase_now();
    STORE_RELAXED(paths.spent_ticks, paths.spent_ticks + saturating_between(began_ticks, *ticks));
    return depth;
}

uint16_t paths_find(const void *site)
{
    struct path_place places[PATH_DEPTH_MOST];
    const size_t depth = paths_walk(site, places, &(uint64_t){timebase_now()});
    if (!depth || !begin_walk())
        return 0;
    const uint16_t row = path_rows_add(&paths.rows, places, depth, PATH_FRAMES_MOST);
    end_walk();
    return row;
}

static bool is_in_call(struct stack_cursor cursor)
{
    for (size_t steps = 0; steps < STEPS_MOST && !loaded_is_ours(cursor.code); steps++)
        if (step(&cursor, addresses_find(paths.known, cursor.code)) != STACK_GOES_ON)
            return false;
    return loaded_is_ours(cursor.code);
}

/* The innermost frame stands for its whole function. Like a return address, its place is one past
 * the instruction. A quarter of the rows is left to the paths of MPI. */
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
    struct path_place places[PATH_DEPTH_MOST];
    struct path path = {places, 0};
    if (!append(&path, (struct path_place){site.offset, .module = site.module}))
        return;
    if (end == STACK_GOES_ON)
        end = append_machine_frames(&path, &cursor, false);
    if (end != STACK_TOP)
        cut(&path);
    const uint16_t frame = path_rows_add(&paths.rows, places, path.depth, PATH_FRAMES_MOST / 4 * 3);
    if (frame)
        SEGMENT_ADD(paths.rows.table->frames[frame - 1].samples, samples);
}

void paths_count_stack(struct stack_cursor cursor, uint32_t samples)
{
    KEEP_ERRNO;
    if (!begin_walk())
        return;
    addresses_follow_unloads(paths.known);
    count_stack(cursor, samples);
    end_walk();
}

uint64_t paths_spent_ticks(void)
{
    return LOAD_RELAXED(paths.spent_ticks);
}
