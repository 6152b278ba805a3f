#include "client/aggctl/source/local_results.h"

#include "client/launch/collection.h"
#include "common/units.h"
#include "proto/frame.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int local_results_take_operand(const char *operand, struct source_choice *choice, const char **job,
                               const char *without_job, struct error *err)
{
    const bool is_path = !choice->from && !choice->server && local_results_is_path(operand);
    if (!*operand)
        return error_set(err, "the job's id is empty; leave it out for %s", without_job);
    if (!is_path && *job)
        return error_set(err, "both '%s' and '%s' name a job; give one", *job, operand);
    *(is_path ? &choice->from : job) = operand;
    return 0;
}

const char *local_results_folder_of(const char *job, char out[NAME_MAX + 1])
{
    if (is_folder(collection_default_folder(job, out)))
        return out;
    const char *step = strrchr(job, '.');
    if (!step)
        return NULL;
    char id[SEGMENT_NAME_BYTES];
    snprintf(id, sizeof id, "%.*s", (int)(step - job), job);
    return is_folder(collection_default_folder(id, out)) ? out : NULL;
}

bool local_results_are_absent(const char *folder)
{
    DIR *files = opendir(folder);
    if (!files)
        return errno == ENOENT;
    const struct dirent *file;
    while ((file = readdir(files)) && fnmatch("*" FRAME_FILE_SUFFIX, file->d_name, 0) != 0)
        continue;
    const bool lacks = !file;
    closedir(files);
    return lacks;
}

bool local_results_is_path(const char *argument)
{
    char folder[NAME_MAX + 1];
    if (is_folder(collection_default_folder(argument, folder)))
        return false;
    if (strchr(argument, '/'))
        return true;
    if (access(argument, F_OK) != 0)
        return false;
    /* People name a job's output folder after its id, so a number must hold results. */
    const bool is_number = *argument != '.' && !argument[strspn(argument, "0123456789._")];
    return !is_number || (is_folder(argument) && !local_results_are_absent(argument));
}

static uint64_t changed_ns(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    return (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
}

struct dated_path {
    char *path;
    uint64_t changed_ns;
};

static int last_changed_first(const void *left, const void *right)
{
    const struct dated_path *a = left;
    const struct dated_path *b = right;
    return (a->changed_ns < b->changed_ns) - (a->changed_ns > b->changed_ns);
}

glob_t local_results_folders(void)
{
    glob_t folders = {0};
    if (glob("mpiwatch-*/", 0, NULL, &folders) != 0)
        return folders;
    struct dated_path *dated = calloc(folders.gl_pathc, sizeof *dated);
    if (!dated) {
        globfree(&folders);
        return (glob_t){0};
    }
    for (size_t i = 0; i < folders.gl_pathc; i++)
        dated[i] = (struct dated_path){folders.gl_pathv[i], changed_ns(folders.gl_pathv[i])};
    qsort(dated, folders.gl_pathc, sizeof *dated, last_changed_first);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        folders.gl_pathv[i] = dated[i].path;
    free(dated);
    return folders;
}
