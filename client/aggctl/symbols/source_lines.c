#include "client/aggctl/symbols/source_lines.h"

#include "client/aggctl/symbols/demangle.h"
#include "common/text.h"
#include "proto/limits.h"

#include <dwarf.h>
#include <stdio.h>

enum { DEEPEST_SCOPE = 128, MOST_SCOPES_SEARCHED = 10 * 1000 * 1000 };

/* The functions around an address, outermost first. */
struct scope_search {
    uint64_t address;
    size_t searched;
    size_t count;
    Dwarf_Die functions[DEEPEST_SCOPE];
};

/* Clang leaves out .debug_aranges. No split DWARF unit is asked for, since libdw would open its
 * .dwo file itself. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
        return true;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* A scope without the address may still have a function with it: one that a Fortran procedure
 * contains, a lambda, or an OpenMP region. */
// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_SCOPE bounds it
static bool descend(struct scope_search *search, Dwarf_Die *scope, size_t depth)
{
    Dwarf_Die child;
    if (depth == DEEPEST_SCOPE || dwarf_child(scope, &child) != 0)
        return false;
    do {
        const int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            dwarf_haspc(&child, search->address) > 0) {
            search->count = tag == DW_TAG_subprogram ? 0 : search->count;
            search->functions[search->count++] = child;
            descend(search, &child, depth + 1);
            return true;
        }
        if (descend(search, &child, depth + 1))
            return true;
    } while (++search->searched < MOST_SCOPES_SEARCHED && dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static json_t *safe_text(const char *text)
{
    char safe[LIMIT_TEXT_BYTES];
    return text && *text ? json_string(text_to_utf8(text, safe, sizeof safe)) : json_null();
}

/* Either may be NULL. */
static json_t *caller_of(Dwarf_Die *function, const char *symbol)
{
    char name[LIMIT_TEXT_BYTES] = "";
    const char *linked = function ? text_of(function, DW_AT_linkage_name) : NULL;
    const char *plain = function ? text_of(function, DW_AT_name) : NULL;
    const bool qualified =
        (linked || symbol) && demangle(linked ? linked : symbol, name, sizeof name);
    return safe_text(qualified || !plain ? name : plain);
}

struct position {
    const char *file;
    Dwarf_Word line; /* 0 if unknown */
};

static struct position position_at(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (dwarf_lineno(row, &line) != 0 || line < 0)
        return (struct position){0};
    return (struct position){dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line};
}

static struct position position_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word file, line;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        line > INT32_MAX || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct position){0};
    return (struct position){dwarf_filesrc(files, file, NULL, NULL), line};
}

static json_t *source_line_of(json_t *caller, const char *folder, struct position position)
{
    char path[LIMIT_TEXT_BYTES] = "";
    const bool relative = position.file && *position.file != '/' && folder && *folder == '/';
    if (position.file)
        snprintf(path, sizeof path, "%s%s%s", relative ? folder : "", relative ? "/" : "",
                 position.file);
    return json_pack("{so so so}", "caller", caller, "file", safe_text(path), "line",
                     *path && position.line ? json_integer((json_int_t)position.line)
                                            : json_null());
}

json_t *source_lines_at(const struct module *module, uint64_t address)
{
    const char *symbol = module_symbol(module, address);
    Dwarf *dwarf = module_dwarf(module);
    Dwarf_Die unit;
    if (!dwarf || !find_unit(dwarf, address, &unit))
        return json_pack("[o]",
                         source_line_of(caller_of(NULL, symbol), NULL, (struct position){0}));
    struct scope_search search = {.address = address};
    descend(&search, &unit, 0);
    const char *folder = text_of(&unit, DW_AT_comp_dir);
    struct position position = position_at(&unit, address);
    json_t *lines = json_array();
    size_t left = search.count;
    do {
        Dwarf_Die *function = left ? &search.functions[--left] : NULL;
        json_t *caller = caller_of(function, left ? NULL : symbol);
        if (json_array_append_new(lines, source_line_of(caller, folder, position)) != 0) {
            json_decref(lines);
            return NULL;
        }
        if (left)
            position = position_of_call(&unit, function);
    } while (left);
    return lines;
}
