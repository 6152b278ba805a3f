/* elf_file.h - an ELF file at a path that another user may have chosen. */
#pragma once

#include <libelf.h>
#include <stdint.h>
#include <time.h>

struct elf_file {
    Elf *elf; /* NULL unless it is open */
    int fd;
    time_t modified_unix_s;
    char build_id[2 * 64 + 1]; /* in hexadecimal; empty if it has none */
};

/* Opens nothing but a regular file, and never waits. Returns NULL, or why it failed. */
const char *elf_file_open(struct elf_file *file, const char *path);
void elf_file_close(struct elf_file *file);

/* The CRC that .gnu_debuglink holds. */
uint32_t elf_file_checksum(const struct elf_file *file);

/* Empty if the id does not fit. */
void elf_file_write_id(char *out, size_t size, const uint8_t *id, ssize_t id_bytes);
