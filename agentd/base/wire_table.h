/* wire_table.h - memory for messages of wire.proto. In a table, every field is a column. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Gives every column `rows` zeros. Returns -1 when out of memory. */
int wire_table_allocate(ProtobufCMessage *table, size_t rows);

/* Accepts a table that is only initialised. */
void wire_table_free(ProtobufCMessage *table);

/* For a table that was given more rows than it came to need. */
void wire_table_set_rows(ProtobufCMessage *table, size_t rows);

/* Memory that is all freed at once. Zeroes make an empty one. */
struct wire_pool {
    struct wire_block *blocks;
    bool lacks_memory; /* some allocation has failed */
};

/* Zeroed bytes, an empty message, and a table of zeros. NULL when out of memory. */
void *wire_pool_allocate(struct wire_pool *pool, size_t size);
void *wire_pool_message(struct wire_pool *pool, const ProtobufCMessageDescriptor *type);
void *wire_pool_table(struct wire_pool *pool, const ProtobufCMessageDescriptor *type, size_t rows);

/* A copy as UTF-8 within LIMIT_TEXT_BYTES. Empty when out of memory. */
char *wire_pool_text(struct wire_pool *pool, const char *raw);

void wire_pool_clear(struct wire_pool *pool);
