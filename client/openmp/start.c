/* start.c - a runtime takes one OMPT tool: the first ompt_start_tool in the process, else one from
 * OMP_TOOL_LIBRARIES, else LLVM's own for ThreadSanitizer. We yield to every other. */
#include "client/openmp/meter.h"
#include "client/openmp/ompt.h"
#include "client/openmp/runtime.h"
#include "client/preload/loaded.h"
#include "client/preload/loader_lock.h"
#include "client/preload/openmp_link.h"

#include <stdlib.h>

#define START_TOOL "ompt_start_tool"

typedef struct ompt_tool *(*start_tool)(unsigned version, const char *runtime);

static bool was_asked;

static bool is_loaded(const char *name)
{
    return loaded_defining(name, NULL).symbols;
}

/* Another tool may be outside the global scope, beside its runtime. A runtime's own ompt_start_tool
 * is a placeholder, and is skipped. */
static start_tool next_tool(void)
{
    struct elf_module module = loaded_at(&was_asked);
    do
        module = loaded_defining(START_TOOL, &module);
    while (loaded_symbol(&module, RUNTIME_OMPT_MARKER));
    return (start_tool)loaded_symbol(&module, START_TOOL);
}

static bool is_awaiting_tool(void)
{
    const char *libraries = getenv("OMP_TOOL_LIBRARIES");
    return (libraries && *libraries) || is_loaded("__tsan_init");
}

EXPORTED struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime)
{
    KEEP_ERRNO;
    const start_tool next = next_tool();
    struct ompt_tool *other = next ? next(version, runtime) : NULL;
    if (!meter_has_hook())
        return other;
    const bool yields = other || is_awaiting_tool();
    STORE_RELAXED(was_asked, true);
    meter_set_gap(yields ? SEGMENT_GAP_OTHER_TOOL : SEGMENT_GAP_NONE);
    return yields ? other : ompt_our_tool();
}

static bool is_shadowed(void)
{
    if (LOAD_RELAXED(was_asked))
        return false;
    const struct elf_module first = loaded_defining(START_TOOL, NULL);
    return !elf_holds(&first.loaded, (uintptr_t)&was_asked) && is_loaded(RUNTIME_OMPT_MARKER);
}

void mpiwatch_openmp_follow(struct segment *segment)
{
    if (!meter_has_hook())
        return;
    meter_follow(segment);
    LOADER_LOCK(is_held);
    if (!is_held)
        return;
    if (!runtime_admits_tools() && (is_loaded(RUNTIME_MARKER) || is_loaded(RUNTIME_OMPT_MARKER)))
        meter_set_gap(SEGMENT_GAP_TOOLS_DISABLED);
    else if (is_shadowed())
        meter_set_gap(SEGMENT_GAP_OTHER_TOOL);
}
