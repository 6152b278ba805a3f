#include "client/aggctl/symbols/module.h"

#include "client/aggctl/symbols/elf_file.h"
#include "client/aggctl/symbols/package.h"
#include "common/bisect.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"
#define DEBUG_FOLDER_VARIABLE "MPIWATCH_DEBUG_DIR"
#define PATH_BY_ID "%s/.build-id/%.2s/%s.debug"

struct symbol {
    uint64_t start;
    uint64_t size;
    const char *name;
};

struct module {
    struct elf_file code;
    struct elf_file debug;
    struct elf_file shared; /* what dwz has factored out of several debug files */
    Dwarf *dwarf;
    Dwarf *shared_dwarf;
    struct symbol *symbols; /* in ascending order */
    size_t symbol_count;
    uint32_t symbol_type; /* of the section that they are from */
    struct error problem;
};

/* What proves a debug file to be the right one: its build id, or lacking that its checksum. */
struct proof {
    const char *build_id;
    uint32_t checksum;
};

__attribute__((format(printf, 3, 4))) static bool
open_if_right(struct elf_file *file, struct proof proof, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX || elf_file_open(file, path) != NULL)
        return false;
    if (*proof.build_id ? strcmp(file->build_id, proof.build_id) != 0
                        : elf_file_checksum(file) != proof.checksum)
        elf_file_close(file);
    return file->elf != NULL;
}

static bool open_by_id(struct elf_file *file, const char *id)
{
    const size_t digits = strspn(id, "0123456789abcdef");
    const char *const folders[] = {getenv(DEBUG_FOLDER_VARIABLE), SYSTEM_DEBUG_FOLDER};
    for (size_t i = 0; digits > 2 && !id[digits] && i < sizeof folders / sizeof *folders; i++)
        if (folders[i] &&
            open_if_right(file, (struct proof){id, 0}, PATH_BY_ID, folders[i], id, id + 2))
            return true;
    return false;
}

/* The length of the path's folder, with its last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static bool open_by_link(struct module *module, const char *path)
{
    struct proof proof = {module->code.build_id, 0};
    const char *name = dwelf_elf_gnu_debuglink(module->code.elf, &proof.checksum);
    const int folder = folder_length(path);
    struct elf_file *debug = &module->debug;
    return name && (open_if_right(debug, proof, "%.*s.debug/%s", folder, path, name) ||
                    open_if_right(debug, proof, SYSTEM_DEBUG_FOLDER "%.*s%s", folder, path, name) ||
                    open_if_right(debug, proof, "%.*s%s", folder, path, name));
}

/* Opens the file that .gnu_debugaltlink names, which libdw would else open unchecked. */
static bool join_shared(struct module *module, const char *path)
{
    const char *name;
    const void *id;
    const ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(module->dwarf, &name, &id);
    if (id_bytes <= 0)
        return id_bytes == 0;
    char wanted[sizeof module->shared.build_id];
    elf_file_write_id(wanted, sizeof wanted, id, id_bytes);
    if (!*wanted || !(open_by_id(&module->shared, wanted) ||
                      open_if_right(&module->shared, (struct proof){wanted, 0}, "%.*s%s",
                                    *name == '/' ? 0 : folder_length(path), path, name)))
        return false;
    module->shared_dwarf = dwarf_begin_elf(module->shared.elf, DWARF_C_READ, NULL);
    if (!module->shared_dwarf ||
        dwelf_dwarf_gnu_debugaltlink(module->shared_dwarf, &name, &id) != 0)
        return false;
    dwarf_setalt(module->dwarf, module->shared_dwarf);
    return true;
}

static void open_code(struct module *module, const struct module_wanted *wanted)
{
    struct elf_file *code = &module->code;
    const char *failure = elf_file_open(code, wanted->path);
    if (failure)
        error_describe(&module->problem, "cannot be read here (%s)", failure);
    else if (wanted->build_id && strcmp(code->build_id, wanted->build_id) != 0)
        error_describe(&module->problem, "has been rebuilt since the run (its build id differs)");
    else if (!wanted->build_id && code->modified_unix_s > wanted->run_unix_s)
        error_describe(&module->problem, "has changed since the run began");
    else if (wanted->build_id && !*wanted->build_id && code->modified_unix_s > wanted->run_unix_s)
        error_describe(&module->problem, "has no build id, and has changed since the run began");
    else
        return;
    elf_file_close(code);
}

static void open_dwarf(struct module *module, const struct module_wanted *wanted)
{
    if (module->code.elf)
        module->dwarf = dwarf_begin_elf(module->code.elf, DWARF_C_READ, NULL);
    const char *id = wanted->build_id   ? wanted->build_id
                     : module->code.elf ? module->code.build_id
                                        : "";
    if (!module->dwarf && (open_by_id(&module->debug, id) ||
                           (module->code.elf && open_by_link(module, wanted->path))))
        module->dwarf = dwarf_begin_elf(module->debug.elf, DWARF_C_READ, NULL);
    if (module->dwarf && !join_shared(module, wanted->path)) {
        dwarf_end(module->dwarf);
        module->dwarf = NULL;
    }
}

static int by_start(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start ? 1 : -1) : strcmp(a->name, b->name);
}

/* Does nothing once there are symbols. */
static int read_symbols(struct module *module, Elf *elf, uint32_t type)
{
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    while (elf && (section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            break;
    Elf_Data *data = section && !module->symbols ? elf_getdata(section, NULL) : NULL;
    if (!data)
        return 0;
    module->symbols = calloc(data->d_size / sizeof(Elf32_Sym) + 1, sizeof *module->symbols);
    if (!module->symbols)
        return -1;
    module->symbol_type = type;
    GElf_Sym entry;
    for (int i = 0; i < INT_MAX && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        if (name && *name && entry.st_size && GELF_ST_TYPE(entry.st_info) == STT_FUNC &&
            entry.st_shndx != SHN_UNDEF)
            module->symbols[module->symbol_count++] =
                (struct symbol){entry.st_value, entry.st_size, name};
    }
    qsort(module->symbols, module->symbol_count, sizeof *module->symbols, by_start);
    return 0;
}

struct module *module_create(const struct module_wanted *wanted)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    open_code(module, wanted);
    open_dwarf(module, wanted);
    if (read_symbols(module, module->code.elf, SHT_SYMTAB) == 0 &&
        read_symbols(module, module->debug.elf, SHT_SYMTAB) == 0 &&
        read_symbols(module, module->code.elf, SHT_DYNSYM) == 0)
        return module;
    module_destroy(module);
    return NULL;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    free(module->symbols);
    dwarf_end(module->dwarf);
    dwarf_end(module->shared_dwarf);
    elf_file_close(&module->shared);
    elf_file_close(&module->debug);
    elf_file_close(&module->code);
    free(module);
}

const char *module_problem(const struct module *module)
{
    return module->code.elf || module->debug.elf ? NULL : module->problem.text;
}

Dwarf *module_dwarf(const struct module *module)
{
    return module->dwarf;
}

/* A file of debug information has other offsets. */
bool module_address(const struct module *module, uint64_t offset, uint64_t *address)
{
    GElf_Phdr part;
    for (int i = 0; module->code.elf && gelf_getphdr(module->code.elf, i, &part); i++)
        if (part.p_type == PT_LOAD && part.p_flags & PF_X &&
            offset - part.p_offset < part.p_filesz) {
            *address = offset - part.p_offset + part.p_vaddr;
            return true;
        }
    return false;
}

Elf *module_elf(const struct module *module)
{
    return module->code.elf;
}

bool module_is_stripped(const struct module *module)
{
    return module->code.elf && module->symbol_type != SHT_SYMTAB;
}

void module_advise_on_names(const struct module *module, struct sentence *note)
{
    uint32_t checksum;
    const char *id = module->code.build_id;
    const char *link = dwelf_elf_gnu_debuglink(module->code.elf, &checksum);
    if (*id)
        sentence_add(note,
                     " A debug file or unstripped copy with build id %s would name them. It is "
                     "sought as " PATH_BY_ID ", and with $" DEBUG_FOLDER_VARIABLE
                     " in place of " SYSTEM_DEBUG_FOLDER ".",
                     id, SYSTEM_DEBUG_FOLDER, id, id + 2);
    else if (link)
        sentence_add(note, " Its debug file %s, if put beside it, would name them.",
                     mention(link).text);
    else
        sentence_add(note, " It has no build id to find a debug file by, so names take a run "
                           "with an unstripped build.");
    package_advise(&module->code, note);
}

/* The symbol must contain the address: in a stripped file the nearest one before it is another
 * function. */
const char *module_symbol(const struct module *module, uint64_t address)
{
    const size_t after = BISECT(i, 0, module->symbol_count, module->symbols[i].start <= address);
    const struct symbol *symbol = after ? &module->symbols[after - 1] : NULL;
    return symbol && address - symbol->start < symbol->size ? symbol->name : NULL;
}
