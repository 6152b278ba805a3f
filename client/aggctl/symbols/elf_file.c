#include "client/aggctl/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Opening a device can have side effects, so the file is first opened with O_PATH. */
static const char *open_regular(struct elf_file *file, const char *path)
{
    const int held = open(path, O_PATH | O_CLOEXEC);
    if (held < 0)
        return strerror(errno);
    struct stat status;
    const char *failure = "not a regular file";
    if (fstat(held, &status) == 0 && S_ISREG(status.st_mode)) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", held);
        file->fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        file->modified_unix_s = status.st_mtime;
        failure = file->fd < 0 ? strerror(errno) : NULL;
    }
    close(held);
    return failure;
}

void elf_file_write_id(char *out, size_t size, const uint8_t *id, ssize_t id_bytes)
{
    *out = '\0';
    for (ssize_t i = 0; i < id_bytes && 2 * (size_t)id_bytes < size; i++)
        snprintf(out + 2 * i, 3, "%02x", id[i]);
}

const char *elf_file_open(struct elf_file *file, const char *path)
{
    *file = (struct elf_file){0};
    const char *failure = open_regular(file, path);
    if (failure)
        return failure;
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf_kind(file->elf) != ELF_K_ELF) {
        elf_end(file->elf);
        close(file->fd);
        file->elf = NULL;
        return "not a program or a library";
    }
    const void *id = NULL;
    const ssize_t id_bytes = dwelf_elf_gnu_build_id(file->elf, &id);
    elf_file_write_id(file->build_id, sizeof file->build_id, id, id_bytes);
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file->elf)
        return;
    elf_end(file->elf);
    close(file->fd);
    file->elf = NULL;
}

uint32_t elf_file_checksum(const struct elf_file *file)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    return (uint32_t)crc32_z(0, (const Bytef *)bytes, size);
}
