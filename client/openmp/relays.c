/* relays.c - a wait is often a tail call, so nothing tells a wrapper which module called it, or
 * which of several copies of libgomp is meant. Unless one runtime serves the whole process, we
 * therefore hide our wrappers of waits, and the loader binds each module to its own copy. A module
 * that starts a region or a task then gets relays, each of which leads to one function. */
#include "client/openmp/relays.h"

#include "client/openmp/meter.h"
#include "client/openmp/numbers.h"
#include "client/openmp/runtime.h"
#include "client/preload/compiler.h"
#include "client/preload/loaded.h"

#include <string.h>

enum { RELAYS = 64, REMEMBERED_MODULES = 32 };

#define WAIT_NAME(name, ...) "GOMP_" #name,
static const char wait_names[][48] = {EACH_WAIT(WAIT_NAME)};
enum { WAITS = sizeof wait_names / sizeof *wait_names };

static wait_function targets[RELAYS];

static struct {
    bool is_busy;     /* guards the rest, and writes to `targets` */
    uint64_t unloads; /* after another, an address may be of a different module */
    uint32_t next;
    const Elf64_Sym *modules[REMEMBERED_MODULES];
} relayed;

static __attribute__((noinline)) uintptr_t relay(uintptr_t argument, size_t number)
{
    return meter_wait(LOAD_ACQUIRE(targets[number]), argument);
}

/* clang-format off */
#define EACH_RELAY(X) SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3)
#define RELAY(number) static uintptr_t relay_##number(uintptr_t word) { return relay(word, number); }
#define RELAY_CASE(number) case number: return relay_##number;
/* clang-format on */

EACH_RELAY(RELAY)

/* NULL if all lead elsewhere. */
static wait_function relay_to(wait_function target)
{
    size_t number = 0;
    while (number < RELAYS && targets[number] && targets[number] != target)
        number++;
    if (number < RELAYS)
        STORE_RELEASE(targets[number], target);
    switch (number) {
        EACH_RELAY(RELAY_CASE)
    default:
        return NULL;
    }
}

static bool is_wait(const char *name)
{
    if (strncmp(name, "GOMP_", strlen("GOMP_")) != 0)
        return false;
    for (size_t i = 0; i < WAITS; i++)
        if (strcmp(name, wait_names[i]) == 0)
            return true;
    return false;
}

static void insert_at(const struct elf_module *user, const struct elf_module *provider,
                      const Elf64_Rela *relocation)
{
    const Elf64_Sym *symbol = &user->symbols[ELF64_R_SYM(relocation->r_info)];
    const char *name = user->names + symbol->st_name;
    if (symbol->st_shndx != SHN_UNDEF || !is_wait(name))
        return;
    uintptr_t *slot = (uintptr_t *)(user->loaded.dlpi_addr + relocation->r_offset);
    const uintptr_t bound = LOAD_RELAXED(*slot);
    const wait_function target = (wait_function)loaded_symbol(provider, name);
    /* Until its first call, a lazy binding leads back into the module. */
    if (!target || (bound != (uintptr_t)target && !elf_holds(&user->loaded, bound)))
        return;
    const wait_function timed = relay_to(target);
    if (timed)
        elf_write(user, slot, (uintptr_t)timed);
}

static bool is_new(const struct elf_module *user)
{
    const uint64_t unloads = loaded_counts().unloads;
    if (unloads != relayed.unloads)
        memset(relayed.modules, 0, sizeof relayed.modules);
    relayed.unloads = unloads;
    for (size_t i = 0; i < REMEMBERED_MODULES; i++)
        if (relayed.modules[i] == user->symbols)
            return false;
    relayed.modules[relayed.next++ % REMEMBERED_MODULES] = user->symbols;
    return true;
}

void relays_insert(const struct elf_module *user, const struct elf_module *provider)
{
    if (__atomic_exchange_n(&relayed.is_busy, true, __ATOMIC_ACQUIRE))
        return;
    if (is_new(user)) {
        for (size_t i = 0; i < user->call_count; i++)
            insert_at(user, provider, &user->calls[i]);
        for (size_t i = 0; i < user->relocation_count; i++)
            insert_at(user, provider, &user->relocations[i]);
    }
    STORE_RELEASE(relayed.is_busy, false);
}

/* The loader passes over a symbol whose value is 0. */
static __attribute__((constructor)) void hide_wrappers(void)
{
    if (runtime_is_global())
        return;
    KEEP_ERRNO;
    const struct elf_module ours = loaded_at(targets);
    uint32_t indexes[WAITS], last = 0;
    for (size_t i = 0; i < WAITS; i++) {
        indexes[i] = elf_find(&ours, wait_names[i]);
        last = indexes[i] > last ? indexes[i] : last;
    }
    const size_t bytes = (last + 1) * sizeof *ours.symbols;
    if (!elf_unprotect(&ours, ours.symbols, bytes))
        return;
    for (size_t i = 0; i < WAITS; i++)
        STORE_RELAXED(ours.symbols[indexes[i]].st_value, 0);
    elf_protect(&ours, ours.symbols, bytes);
}
