/* python_lines.c - the interpreter's own function also reads tables that another thread fills as it
 * turns tracing on. These never change. CPython describes them in Objects/lnotab_notes.txt, and
 * from 3.11 in its notes on locations. */
#include "client/hook/paths/python_lines.h"

static uint32_t known(int64_t line)
{
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

/* Pairs of steps, in the offset and then in the line. */
uint32_t python_line_3_9(struct python_lines lines, int32_t offset)
{
    int64_t line = lines.first_line, start = 0;
    for (size_t at = 0; at + 1 < lines.bytes && (start += lines.table[at]) <= offset; at += 2)
        line += (int8_t)lines.table[at + 1];
    return known(line);
}

/* Pairs of a range's length, and its step in the line. */
uint32_t python_line_3_10(struct python_lines lines, int32_t offset)
{
    int64_t line = lines.first_line, end = 0;
    for (size_t at = 0; at + 1 < lines.bytes; at += 2) {
        const int8_t step = (int8_t)lines.table[at + 1];
        line += step == INT8_MIN ? 0 : step;
        end += lines.table[at];
        if (offset < end)
            return step == INT8_MIN ? 0 : known(line);
    }
    return 0;
}

enum { STARTS_ENTRY = 0x80, INSTRUCTION_BYTES = 2 };
enum { FORM_STEP_0 = 10, FORM_WITH_STEP = 13, FORM_NO_LINE = 15 };

/* Six bits a byte, the lowest first. The lowest of all is the sign. */
static int64_t step_at(struct python_lines lines, size_t at)
{
    uint64_t value = 0;
    for (uint32_t shift = 0; at < lines.bytes && shift < 36; shift += 6, at++) {
        value |= (uint64_t)(lines.table[at] & 63) << shift;
        if (!(lines.table[at] & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* An entry's first byte has its form, and its number of instructions less 1. */
uint32_t python_line_3_11(struct python_lines lines, int32_t offset)
{
    int64_t line = lines.first_line, end = 0;
    for (size_t at = 0; at < lines.bytes; at++) {
        const uint8_t byte = lines.table[at], form = byte >> 3 & 15;
        if (!(byte & STARTS_ENTRY))
            continue;
        if (form >= FORM_STEP_0 && form != FORM_NO_LINE)
            line += form >= FORM_WITH_STEP ? step_at(lines, at + 1) : form - FORM_STEP_0;
        end += (int64_t)INSTRUCTION_BYTES * ((byte & 7) + 1);
        if (offset < end)
            return form == FORM_NO_LINE ? 0 : known(line);
    }
    return 0;
}
