/* skip_fields.h - removes tables from a packed message, since protobuf-c can only unpack it all. */
#pragma once

#include <protobuf-c/protobuf-c.h>

/* Removes the fields of type `unwanted`, at any depth, in place, and returns the new size. What is
 * malformed stays as it is, for the unpacking to refuse. `type` must not contain itself. */
size_t skip_fields(const ProtobufCMessageDescriptor *type,
                   const ProtobufCMessageDescriptor *unwanted, uint8_t *bytes, size_t size);
