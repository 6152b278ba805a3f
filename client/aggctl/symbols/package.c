#include "client/aggctl/symbols/package.h"

#include "client/aggctl/text/field.h"

#include <gelf.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DPKG_FOLDER "/var/lib/dpkg"
#define DPKG_FOLDER_VARIABLE "DPKG_ADMINDIR"
#define LIST_SUFFIX ".list"

/* https://systemd.io/PACKAGE_METADATA_FOR_EXECUTABLE_FILES */
#define NOTE_OWNER "FDO"
#define NOTE_TYPE UINT32_C(0xcafe1a7e)

/* By inode, since a list may have /lib where the file is in /usr/lib. */
static bool lists_file(const char *list_path, const char *name, const struct stat *wanted)
{
    FILE *list = fopen(list_path, "re");
    if (!list)
        return false;
    bool has_file = false;
    struct stat status;
    for (char line[PATH_MAX]; !has_file && fgets(line, sizeof line, list);) {
        line[strcspn(line, "\n")] = '\0';
        has_file = strcmp(basename(line), name) == 0 && lstat(line, &status) == 0 &&
                   status.st_dev == wanted->st_dev && status.st_ino == wanted->st_ino;
    }
    fclose(list);
    return has_file;
}

/* A list is called PACKAGE.list or PACKAGE:ARCHITECTURE.list. */
static void advise_by_list(char *list_path, struct sentence *note)
{
    char *package = basename(list_path);
    package[strlen(package) - strlen(LIST_SUFFIX)] = '\0';
    package[strcspn(package, ":")] = '\0';
    const struct mention name = mention(package);
    sentence_add(note, " It is from the package %s, so try installing %s-dbgsym, or else %s-dbg.",
                 name.text, name.text, name.text);
}

static bool advise_by_dpkg(const struct elf_file *file, struct sentence *note)
{
    const char *folder = getenv(DPKG_FOLDER_VARIABLE);
    char link[32], path[PATH_MAX], pattern[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    snprintf(pattern, sizeof pattern, "%s/info/*" LIST_SUFFIX, folder ? folder : DPKG_FOLDER);
    struct stat status;
    glob_t lists = {0};
    bool is_found = false;
    if (fstat(file->fd, &status) == 0 && realpath(link, path) &&
        glob(pattern, 0, NULL, &lists) == 0)
        for (size_t i = 0; !is_found && i < lists.gl_pathc; i++) {
            is_found = lists_file(lists.gl_pathv[i], basename(path), &status);
            if (is_found)
                advise_by_list(lists.gl_pathv[i], note);
        }
    globfree(&lists);
    return is_found;
}

static json_t *metadata_in(Elf_Data *notes)
{
    GElf_Nhdr note;
    size_t owner_at, text_at;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &owner_at, &text_at));) {
        const char *owner = (const char *)notes->d_buf + owner_at;
        const char *text = (const char *)notes->d_buf + text_at;
        if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof NOTE_OWNER &&
            memcmp(owner, NOTE_OWNER, sizeof NOTE_OWNER) == 0)
            return json_loadb(text, strnlen(text, note.n_descsz), 0, NULL);
    }
    return NULL;
}

/* The note names the source package, which may have made several debug packages. */
static void advise_by_note(Elf *elf, struct sentence *note)
{
    json_t *metadata = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !metadata && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
            metadata = metadata_in(elf_getdata(section, NULL));
    const char *type = field_text(metadata, "type"), *name = field_text(metadata, "name");
    const char *version = field_text(metadata, "version");
    const char *suffix = strcmp(type, "rpm") == 0   ? "debuginfo"
                         : strcmp(type, "deb") == 0 ? "dbgsym"
                                                    : NULL;
    if (suffix && *name && *version)
        sentence_add(note, " It was built from %s %s, so try that source's -%s packages.",
                     mention(name).text, mention(version).text, suffix);
    json_decref(metadata);
}

void package_advise(const struct elf_file *file, struct sentence *note)
{
    if (!advise_by_dpkg(file, note))
        advise_by_note(file->elf, note);
}
