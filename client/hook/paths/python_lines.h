/* python_lines.h - the line of an instruction, from the table of a CPython code object. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_lines {
    const uint8_t *table;
    size_t bytes;
    int32_t first_line;
};

/* One for each format. The offset is in bytes. They give 0 if the instruction has no line. */
uint32_t python_line_3_9(struct python_lines lines, int32_t offset);
uint32_t python_line_3_10(struct python_lines lines, int32_t offset);
uint32_t python_line_3_11(struct python_lines lines, int32_t offset);
