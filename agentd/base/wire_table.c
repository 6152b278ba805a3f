#include "agentd/base/wire_table.h"

#include "common/text.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

struct wire_block {
    struct wire_block *next;
    uint64_t words[];
};

void wire_table_set_rows(ProtobufCMessage *table, size_t rows)
{
    for (uint32_t f = 0; f < table->descriptor->n_fields; f++)
        memcpy((char *)table + table->descriptor->fields[f].quantifier_offset, &rows, sizeof rows);
}

static size_t bytes_of_cells(const ProtobufCMessageDescriptor *type, size_t rows)
{
    return (rows * type->n_fields + 1) * sizeof(uint64_t);
}

static int place_columns(ProtobufCMessage *table, const uint64_t *cells, size_t rows)
{
    if (!cells)
        return -1;
    for (uint32_t f = 0; f < table->descriptor->n_fields; f++, cells += rows)
        memcpy((char *)table + table->descriptor->fields[f].offset, &cells, sizeof cells);
    wire_table_set_rows(table, rows);
    return 0;
}

int wire_table_allocate(ProtobufCMessage *table, size_t rows)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the first column owns the cells
    return place_columns(table, calloc(1, bytes_of_cells(table->descriptor, rows)), rows);
}

void wire_table_free(ProtobufCMessage *table)
{
    void *cells;
    memcpy(&cells, (char *)table + table->descriptor->fields[0].offset, sizeof cells);
    free(cells);
}

void *wire_pool_allocate(struct wire_pool *pool, size_t size)
{
    struct wire_block *block = calloc(1, sizeof *block + size);
    pool->lacks_memory |= !block;
    if (!block)
        return NULL;
    block->next = pool->blocks;
    pool->blocks = block;
    return block->words;
}

void *wire_pool_message(struct wire_pool *pool, const ProtobufCMessageDescriptor *type)
{
    void *message = wire_pool_allocate(pool, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

void *wire_pool_table(struct wire_pool *pool, const ProtobufCMessageDescriptor *type, size_t rows)
{
    ProtobufCMessage *table = wire_pool_message(pool, type);
    const uint64_t *cells = wire_pool_allocate(pool, bytes_of_cells(type, rows));
    return table && place_columns(table, cells, rows) == 0 ? table : NULL;
}

char *wire_pool_text(struct wire_pool *pool, const char *raw)
{
    char converted[LIMIT_TEXT_BYTES];
    const size_t size = strlen(text_to_utf8(raw, converted, sizeof converted)) + 1;
    char *text = wire_pool_allocate(pool, size);
    return text ? memcpy(text, converted, size) : "";
}

void wire_pool_clear(struct wire_pool *pool)
{
    for (struct wire_block *block; (block = pool->blocks); free(block))
        pool->blocks = block->next;
}
