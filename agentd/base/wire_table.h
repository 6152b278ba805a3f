/* wire_table.h - memory for a message of wire.proto in which every field is a column. */
#pragma once

#include <protobuf-c/protobuf-c.h>

/* Gives every column `rows` zeros. Returns -1 when out of memory. */
int columns_allocate(ProtobufCMessage *table, size_t rows);

/* Accepts a table that is only initialised. */
void columns_free(ProtobufCMessage *table);

/* The same for a message on the heap. NULL when out of memory. */
void *columns_create(const ProtobufCMessageDescriptor *type, size_t rows);
void columns_destroy(void *table);
