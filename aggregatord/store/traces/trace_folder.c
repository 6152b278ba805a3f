/* trace_folder.c - the files are the only record of what is stored, so a crash leaves nothing to
 * reconcile. They are never synced: after a loss of power a trace may lack its last blocks. */
#include "aggregatord/store/traces/trace_folder.h"

#include "aggregatord/store/traces/trace_scan.h"
#include "common/array.h"
#include "common/bisect.h"
#include "common/key_index.h"
#include "common/saturating.h"
#include "proto/trace_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DISK_BLOCK_BYTES = 4096, MOST_FILES = 100000, SWEEP_FILES = 256 };

struct kept_file {
    uint64_t part;
    uint64_t size;
    int64_t run_id;
    uint32_t uid;
};

struct trace_folder {
    struct database *database;
    const char *path;
    struct kept_file *files; /* by part */
    size_t count;
    uint64_t bytes;
    size_t next_swept;
};

struct file_path {
    char text[sizeof(struct database_traces) + NAME_MAX];
};

static struct file_path path_of(const struct trace_folder *folder, const char *name)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
    return path;
}

static struct file_path path_of_part(const struct trace_folder *folder, uint64_t part)
{
    return path_of(folder, trace_file_name(part).text);
}

static uint64_t on_disk(uint64_t size)
{
    return (size + DISK_BLOCK_BYTES - 1) / DISK_BLOCK_BYTES * DISK_BLOCK_BYTES;
}

static void resize(struct trace_folder *folder, struct kept_file *file, uint64_t size)
{
    folder->bytes += on_disk(size) - on_disk(file->size);
    file->size = size;
}

struct trace_owner trace_folder_owner(struct database *database, uint64_t part, const char *node)
{
    sqlite3_stmt *row = database_query(
        database,
        "SELECT run_id, uid, status = 'live', heard_unix_s FROM parts JOIN runs ON runs.id = run_id"
        " WHERE wire_id = ?1 AND NOT closed AND (?2 OR node = ?3)",
        VALUES(INTEGER(part), INTEGER(!node), TEXT(node ? node : "")));
    if (!database_next(database, row))
        return (struct trace_owner){0};
    return (struct trace_owner){sqlite3_column_int64(row, 0),
                                (uint32_t)sqlite3_column_int64(row, 1), sqlite3_column_int(row, 2),
                                sqlite3_column_double(row, 3)};
}

static int find_owner(const struct trace_folder *folder, uint64_t part, struct trace_owner *owner,
                      struct error *err)
{
    database_begin_reading(folder->database);
    *owner = trace_folder_owner(folder->database, part, NULL);
    return database_commit(folder->database, err);
}

static struct kept_file *find_or_add(struct trace_folder *folder, uint64_t part)
{
    const size_t row = BISECT(i, 0, folder->count, folder->files[i].part < part);
    if (row < folder->count && folder->files[row].part == part)
        return &folder->files[row];
    if (!ARRAY_RESERVE(folder->files, folder->count, 1))
        return NULL;
    struct kept_file *file = &folder->files[row];
    memmove(file + 1, file, (folder->count++ - row) * sizeof *file);
    *file = (struct kept_file){.part = part};
    return file;
}

static void delete_run(struct trace_folder *folder, int64_t run_id)
{
    size_t kept = 0;
    for (size_t i = 0; i < folder->count; i++) {
        struct kept_file *file = &folder->files[i];
        if (file->run_id != run_id) {
            folder->files[kept++] = *file;
            continue;
        }
        unlink(path_of_part(folder, file->part).text);
        resize(folder, file, 0);
    }
    folder->count = kept;
}

/* The run whose trace is deleted next; 0 if there is none, or no memory. */
static int64_t choose_victim(const struct trace_folder *folder)
{
    struct key_index uids = {0};
    struct holding {
        uint64_t bytes;
        int64_t oldest_run_id;
    } *users = calloc(folder->count + 1, sizeof *users), *most = users;
    for (size_t i = 0; users && i < folder->count; i++) {
        const struct kept_file *file = &folder->files[i];
        const uint32_t number = key_index_of(&uids, file->uid, 0);
        if (number == KEY_INDEX_FAILED)
            break;
        struct holding *user = &users[number];
        user->bytes += on_disk(file->size);
        if (!user->oldest_run_id || file->run_id < user->oldest_run_id)
            user->oldest_run_id = file->run_id;
        most = user->bytes > most->bytes ? user : most;
    }
    const int64_t victim = most ? most->oldest_run_id : 0;
    key_index_clear(&uids);
    free(users);
    return victim;
}

/* False if the room could be made only by deleting the trace of `spared_run_id`. */
static bool make_room(struct trace_folder *folder, uint64_t room_bytes, int64_t spared_run_id)
{
    while (folder->bytes > room_bytes || folder->count > MOST_FILES) {
        const int64_t victim = choose_victim(folder);
        if (!victim || victim == spared_run_id)
            return false;
        delete_run(folder, victim);
    }
    return true;
}

void trace_folder_trim(struct trace_folder *folder, uint64_t room_bytes)
{
    make_room(folder, room_bytes, 0);
}

static int open_for_appending(const struct trace_folder *folder, uint64_t part)
{
    const struct file_path path = path_of_part(folder, part);
    const int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    const int fd = open(path.text, flags, TRACE_FILE_MODE);
    return fd < 0 && errno == ENOENT && mkdir(folder->path, TRACE_FOLDER_MODE) == 0
               ? open(path.text, flags, TRACE_FILE_MODE)
               : fd;
}

/* A short write is undone by truncating the file. */
static int write_frame(const struct trace_folder *folder, const struct frame *frame,
                       struct error *err)
{
    const int fd = open_for_appending(folder, frame->header.part);
    const ssize_t written = fd < 0 ? -1 : write(fd, frame->bytes, frame->size);
    const int cause = written < 0 ? errno : ENOSPC;
    const bool is_whole = written == (ssize_t)frame->size;
    if (!is_whole)
        error_describe(err, "cannot write to %s: %s", folder->path, strerror(cause));
    if (!is_whole && written > 0 && ftruncate(fd, lseek(fd, 0, SEEK_END) - written) != 0)
        error_describe(err, "%s, and half a block is left there", err->text);
    if (fd >= 0)
        close(fd);
    return is_whole ? 0 : -1;
}

int trace_folder_append(struct trace_folder *folder, const struct trace_owner *owner,
                        const struct frame *frame, uint64_t room_bytes, struct error *err)
{
    struct kept_file *file = find_or_add(folder, frame->header.part);
    if (!file)
        return error_set(err, "out of memory");
    const uint64_t size = file->size;
    file->run_id = owner->run_id;
    file->uid = owner->uid;
    resize(folder, file, size + frame->size);
    const int result =
        make_room(folder, room_bytes, owner->run_id)
            ? write_frame(folder, frame, err)
            : error_set(err, "a trace of uid %u fills what --max-size leaves for it", owner->uid);
    if (result != 0)
        resize(folder, find_or_add(folder, frame->header.part), size);
    return result;
}

uint64_t trace_folder_bytes(const struct trace_folder *folder)
{
    return folder->bytes;
}

/* A part may move to another run, and an administrator may delete a file. */
void trace_folder_sweep(struct trace_folder *folder)
{
    for (size_t left = min_u64(folder->count, SWEEP_FILES); left > 0 && folder->count > 0; left--) {
        folder->next_swept %= folder->count;
        struct kept_file *file = &folder->files[folder->next_swept];
        struct trace_owner owner;
        struct stat status;
        if (find_owner(folder, file->part, &owner, &(struct error){0}) != 0)
            return;
        file->run_id = owner.run_id;
        if (stat(path_of_part(folder, file->part).text, &status) == 0)
            resize(folder, file, (uint64_t)status.st_size);
        else if (errno == ENOENT)
            file->run_id = 0;
        if (file->run_id)
            folder->next_swept++;
        else
            delete_run(folder, 0);
    }
}

static int note_end(void *end, const struct frame *frame, uint64_t offset, struct error *err)
{
    (void)err;
    *(uint64_t *)end = offset + frame->size;
    return 0;
}

/* Returns the size that is left. */
static uint64_t cut_to_whole_frames(const struct trace_folder *folder, uint64_t part)
{
    struct error ignored;
    struct results_scan scan;
    uint64_t size, end = 0;
    const int fd = trace_scan_open(folder->path, part, &size, &ignored);
    if (fd < 0)
        return 0;
    const bool is_cut = trace_scan(fd, 0, size, note_end, &end, &scan, &ignored) == 0 && scan.cut;
    close(fd);
    return is_cut && truncate(path_of_part(folder, part).text, (off_t)end) == 0 ? end : size;
}

/* A name with a suffix after the part's id is a temporary file that an import left behind. */
static int take_up(struct trace_folder *folder, const char *name, struct error *err)
{
    uint64_t part;
    struct trace_owner owner;
    struct stat status;
    if (!trace_file_part(name, &part) || stat(path_of(folder, name).text, &status) != 0)
        return 0;
    if (find_owner(folder, part, &owner, err) != 0)
        return -1;
    if (!owner.run_id || !trace_file_is_named(name, &part)) {
        unlink(path_of(folder, name).text);
        return 0;
    }
    struct kept_file *file = find_or_add(folder, part);
    if (!file)
        return error_set(err, "out of memory");
    file->run_id = owner.run_id;
    file->uid = owner.uid;
    resize(folder, file,
           owner.is_live ? cut_to_whole_frames(folder, part) : (uint64_t)status.st_size);
    return 0;
}

static int take_up_all(struct trace_folder *folder, struct error *err)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder->path, &entries, NULL, alphasort);
    int result = count >= 0 || errno == ENOENT
                     ? 0
                     : error_set(err,
                                 "cannot read the traces in %s: %s; give the folder to this "
                                 "user, or delete it",
                                 folder->path, strerror(errno));
    for (int i = 0; i < count; i++) {
        result = result == 0 ? take_up(folder, entries[i]->d_name, err) : -1;
        free(entries[i]);
    }
    free(entries);
    return result;
}

struct trace_folder *trace_folder_create(struct database *database, struct error *err)
{
    struct trace_folder *folder = malloc(sizeof *folder);
    if (!folder) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *folder =
        (struct trace_folder){.database = database, .path = database_traces(database)->folder};
    if (take_up_all(folder, err) == 0)
        return folder;
    trace_folder_destroy(folder);
    return NULL;
}

void trace_folder_destroy(struct trace_folder *folder)
{
    if (folder)
        free(folder->files);
    free(folder);
}
