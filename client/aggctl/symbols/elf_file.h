/* elf_file.h - an ELF file at a path that another user may have chosen. */
#pragma once

#include <libelf.h>
#include <stdint.h>
#include <time.h>

struct binary {
    Elf *elf; /* NULL unless it is open */
    int fd;
    time_t modified_unix_s;
    char build_id[2 * 64 + 1]; /* in hexadecimal; empty if it has none */
};

/* Opens nothing but a regular file, and never waits. Returns NULL, or why it failed. */
const char *binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);

/* As .gnu_debuglink has it. */
uint32_t binary_checksum(const struct binary *binary);

/* Empty if the id does not fit. */
void binary_write_id(char *out, size_t size, const uint8_t *id, ssize_t id_bytes);
