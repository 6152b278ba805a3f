/* paths.c - to look up a return address in the unwind tables takes microseconds, so what they say
 * of it is kept until a module is unloaded. From the first frame of a known interpreter outwards,
 * the path has the script's frames in place of the machine's. */
#include "client/hook/paths/paths.h"

#include "client/hook/base/heap.h"
#include "client/hook/base/timebase.h"
#include "client/hook/paths/python.h"
#include "client/hook/segment/names.h"
#include "client/hook/segment/path_rows.h"
#include "client/hook/segment/rows.h"
#include "client/hook/stack/walk.h"
#include "client/preload/loaded.h"
#include "client/preload/loader_lock.h"
#include "common/saturating.h"

enum { ADDRESSES_MOST = 4096, SLOT_BITS = 13 };

struct address {
    const void *code;
    struct cfi_row row;
    bool has_row;
    bool is_placed; /* not before it is in a path, so that our own module takes no row */
    bool is_of_python;
    struct path_place place;
};

/* Mapped in one piece at the start, so that a walk changes nothing in the address space. */
struct addresses {
    uint16_t used;
    uint16_t slots[1 << SLOT_BITS]; /* a row plus 1, or 0 */
    struct address rows[ADDRESSES_MOST];
};

static struct {
    struct path_rows rows;
    struct addresses *known;
    uint64_t unloads;
    uint64_t spent_ticks;
    struct python python;

    /* Of the walk in progress. The last place is kept for callers that are not known. */
    const void *site; /* NULL between walks */
    size_t depth;
    bool has_met_python;
    struct path_place places[PATH_DEPTH_MOST];
} paths;

void paths_open(struct segment_paths *table)
{
    paths.rows.table = table;
    if (rows_populate(table, sizeof table->used))
        paths.known = heap_alloc(sizeof *paths.known);
}

static void forget_addresses(void)
{
    if (paths.known->used)
        memset(paths.known, 0, offsetof(struct addresses, rows));
}

static struct address *address_of(const void *code)
{
    struct addresses *known = paths.known;
    if (known->used == ADDRESSES_MOST)
        forget_addresses();
    size_t slot = handle_hash((uintptr_t)code, SLOT_BITS);
    for (; known->slots[slot]; slot = (slot + 1) % (1 << SLOT_BITS))
        if (known->rows[known->slots[slot] - 1].code == code)
            return &known->rows[known->slots[slot] - 1];
    struct address *address = &known->rows[known->used];
    known->slots[slot] = ++known->used;
    *address = (struct address){.code = code};
    address->has_row = stack_row_of(code, &address->row);
    return address;
}

static void place(struct address *address)
{
    const union segment_site site = names_locate_frame(address->code);
    const struct elf_module module = loaded_at(address->code);
    address->place = (struct path_place){site.offset, .module = site.module};
    address->is_of_python = python_open(&paths.python, &module);
    address->is_placed = true;
}

static bool is_full(void)
{
    return paths.depth == PATH_DEPTH_MOST - 1;
}

/* The frames inside the site's are ours, or of a binding. */
static const struct cfi_row *note_frame(const void *code, void *context)
{
    (void)context;
    struct address *address = is_full() ? NULL : address_of(code);
    if (address && (paths.depth > 0 || code == paths.site)) {
        if (!address->is_placed)
            place(address);
        paths.has_met_python = address->is_of_python && python_is_running(&paths.python);
        if (!address->place.module || (paths.has_met_python && paths.depth > 0))
            return NULL;
        paths.places[paths.depth++] = address->place;
    }
    return address && address->has_row && !paths.has_met_python ? &address->row : NULL;
}

static bool note_script_frame(const struct segment_routine *routine, uint32_t line, void *context)
{
    (void)context;
    const uint16_t row = is_full() ? 0 : path_rows_add_routine(&paths.rows, routine);
    if (row)
        paths.places[paths.depth++] = (struct path_place){line, .routine = row};
    return !row;
}

static uint16_t find(void)
{
    LOADER_LOCK(is_held);
    if (!is_held)
        return 0;
    const uint64_t unloads = loaded_counts().unloads;
    if (unloads != paths.unloads)
        forget_addresses();
    paths.unloads = unloads;
    paths.depth = 0;
    paths.has_met_python = false;
    bool is_whole = stack_follow(note_frame, NULL) == STACK_TOP;
    if (paths.depth == 0)
        return 0;
    if (paths.has_met_python)
        is_whole = python_walk(&paths.python, note_script_frame, NULL);
    if (!is_whole)
        paths.places[paths.depth++] = (struct path_place){0};
    return path_rows_add(&paths.rows, paths.places, paths.depth);
}

uint16_t paths_find(const void *site)
{
    KEEP_ERRNO;
    if (!paths.known || paths.site) /* a signal handler may call MPI during a walk */
        return 0;
    const uint64_t began_ticks = timebase_now();
    STORE_RELAXED(paths.site, site);
    const uint16_t row = find();
    STORE_RELEASE(paths.site, NULL);
    STORE_RELAXED(paths.spent_ticks,
                  paths.spent_ticks + saturating_between(began_ticks, timebase_now()));
    return row;
}

uint64_t paths_spent_ticks(void)
{
    return LOAD_RELAXED(paths.spent_ticks);
}
