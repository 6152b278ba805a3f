#include "proto/skip_fields.h"

#include <stdbool.h>
#include <string.h>

enum { MORE_BIT = 0x80, DIGIT_BITS = 7, WIRE_TYPE_BITS = 3 };

/* Offsets into the message. Only a length-prefixed field has a length between its tag and value. */
struct field {
    uint64_t tag;
    size_t length_at;
    size_t value_at;
    size_t end;
};

static bool read_varint(const uint8_t *bytes, size_t size, size_t *at, uint64_t *value)
{
    *value = 0;
    for (uint32_t shift = 0; *at < size && shift < 64; shift += DIGIT_BITS) {
        const uint8_t byte = bytes[(*at)++];
        *value |= (uint64_t)(byte & ~MORE_BIT) << shift;
        if (!(byte & MORE_BIT))
            return true;
    }
    return false;
}

/* A varint may have leading zeros, so a smaller one can take the place of a larger. */
static void overwrite_varint(uint8_t *bytes, size_t width, uint64_t value)
{
    for (size_t i = 0; i < width; i++, value >>= DIGIT_BITS)
        bytes[i] = (uint8_t)((value & ~(uint64_t)MORE_BIT) | (i + 1 < width ? MORE_BIT : 0));
}

/* Messages that hold other messages have only varints and length-prefixed fields. */
static bool read_field(const uint8_t *bytes, size_t size, size_t at, struct field *field)
{
    uint64_t value;
    if (!read_varint(bytes, size, &at, &field->tag))
        return false;
    const uint64_t wire_type = field->tag & ((1 << WIRE_TYPE_BITS) - 1);
    field->length_at = field->value_at = at;
    if (!read_varint(bytes, size, &at, &value))
        return false;
    field->end = at;
    if (wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || value > size - at)
        return wire_type == PROTOBUF_C_WIRE_TYPE_VARINT;
    field->value_at = at;
    field->end = at + value;
    return true;
}

/* NULL unless the field is a message. */
static const ProtobufCMessageDescriptor *type_of(const ProtobufCMessageDescriptor *owner,
                                                 const struct field *field)
{
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(owner, (uint32_t)field->tag >> WIRE_TYPE_BITS);
    return known && known->type == PROTOBUF_C_TYPE_MESSAGE && field->value_at > field->length_at
               ? known->descriptor
               : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the types, whatever the bytes
size_t skip_fields(const ProtobufCMessageDescriptor *type,
                   const ProtobufCMessageDescriptor *unwanted, uint8_t *bytes, size_t size)
{
    size_t at = 0, kept = 0;
    for (struct field field; read_field(bytes, size, at, &field); at = field.end) {
        const ProtobufCMessageDescriptor *inner = type_of(type, &field);
        if (inner == unwanted)
            continue;
        size_t length = field.end - field.value_at;
        if (inner) {
            length = skip_fields(inner, unwanted, bytes + field.value_at, length);
            overwrite_varint(bytes + field.length_at, field.value_at - field.length_at, length);
        }
        memmove(bytes + kept, bytes + at, field.value_at - at + length);
        kept += field.value_at - at + length;
    }
    memmove(bytes + kept, bytes + at, size - at);
    return kept + size - at;
}
