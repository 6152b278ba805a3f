#include "agentd/base/wire_table.h"

#include <stdlib.h>
#include <string.h>

int columns_allocate(ProtobufCMessage *table, size_t rows)
{
    const ProtobufCMessageDescriptor *type = table->descriptor;
    uint64_t *cells = calloc(rows * type->n_fields + 1, sizeof *cells);
    if (!cells)
        return -1;
    for (uint32_t f = 0; f < type->n_fields; f++) {
        const uint64_t *column = cells + f * rows;
        memcpy((char *)table + type->fields[f].offset, &column, sizeof column);
        memcpy((char *)table + type->fields[f].quantifier_offset, &rows, sizeof rows);
    }
    return 0; // NOLINT(clang-analyzer-unix.Malloc): the first column owns the cells
}

void columns_free(ProtobufCMessage *table)
{
    void *cells;
    memcpy(&cells, (char *)table + table->descriptor->fields[0].offset, sizeof cells);
    free(cells);
}

void *columns_create(const ProtobufCMessageDescriptor *type, size_t rows)
{
    ProtobufCMessage *table = malloc(type->sizeof_message);
    if (!table)
        return NULL;
    protobuf_c_message_init(type, table);
    if (columns_allocate(table, rows) == 0)
        return table;
    free(table);
    return NULL;
}

void columns_destroy(void *table)
{
    if (table)
        columns_free(table);
    free(table);
}
