#include "client/aggctl/trace/timeline/packing.h"

#include "client/aggctl/trace/replayed/varint.h"
#include "common/array.h"
#include "common/bisect.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <zlib.h>

enum { LEVEL = 4 }; /* times are noise, so more effort gains little */

enum entry_column { PAUSE, DURATION, KIND, COUNT, PEER, TAG, BYTES, CAUSE, COMPUTE, FIRST_PART };
enum message_column {
    SENDER_STEP,
    RECEIVER_ROW,
    RECEIVER_STEP,
    MESSAGE_TAG,
    MESSAGE_BYTES,
    MESSAGE_COLUMNS
};

struct varints {
    uint8_t *bytes;
    size_t size;
    bool failed;
};

static void put(struct varints *out, uint64_t value)
{
    if (ARRAY_RESERVE(out->bytes, out->size, VARINT_MOST_BYTES))
        out->size = (size_t)(varint_put(out->bytes + out->size, value) - out->bytes);
    else
        out->failed = true;
}

/* 0, -1, 1, -2 and so on become 0, 1, 2, 3. */
static uint64_t folded(int64_t value)
{
    return value < 0 ? (uint64_t)-value * 2 - 1 : (uint64_t)value * 2;
}

/* Nothing and all of the entry's time are the usual amounts. */
static uint64_t amount(uint64_t ns, uint64_t duration_ns)
{
    return ns == 0 ? 0 : ns == duration_ns ? 1 : ns + 1;
}

static uint64_t value_of(const struct excerpt_row *row, size_t index, unsigned column)
{
    const struct excerpt_entry *entry = &row->entries[index];
    uint64_t rest_ns = entry->end_ns - entry->start_ns;
    const uint64_t duration_ns = rest_ns;
    switch (column) {
    case PAUSE:
        return entry->start_ns - (index ? entry[-1].end_ns : 0);
    case DURATION:
        return duration_ns;
    case KIND:
        return entry->kind;
    case COUNT:
        return entry->count;
    case PEER:
        return folded(entry->peer);
    case TAG:
        return folded(entry->tag);
    case BYTES:
        return entry->bytes;
    case CAUSE:
        return folded(entry->cause);
    case COMPUTE:
        for (size_t part = 0; part < ENTRY_PART_COUNT; part++)
            rest_ns -= entry->parts_ns[part];
        return amount(rest_ns, duration_ns);
    case FIRST_PART + ENTRY_TRANSFER:
        return 0; /* it is what the others leave */
    default:
        return amount(entry->parts_ns[column - FIRST_PART], duration_ns);
    }
}

static int by_sender(const void *left, const void *right)
{
    const struct excerpt_message *a = left, *b = right;
    if (a->sender != b->sender)
        return a->sender > b->sender ? 1 : -1;
    return (a->sent_ns > b->sent_ns) - (a->sent_ns < b->sent_ns);
}

/* Each is the row's count if it has no such call. */
static size_t sending_call(const struct excerpt_row *row, uint64_t ns)
{
    const size_t after = BISECT(i, 0, row->count, row->entries[i].start_ns <= ns);
    return after > 0 && row->entries[after - 1].end_ns >= ns ? after - 1 : row->count;
}

static size_t receiving_call(const struct excerpt_row *row, uint64_t ns)
{
    /* A poll that succeeds may have no length, and so end with the failed ones before it. */
    const size_t after = BISECT(i, 0, row->count, row->entries[i].end_ns <= ns);
    if (after > 0 && row->entries[after - 1].end_ns == ns)
        return after - 1;
    return after < row->count && row->entries[after].start_ns <= ns ? after : row->count;
}

/* The sending call is counted through all rows, from the last message's. The receiving call is
 * counted from the last that its row had. */
static void put_messages(struct excerpt *excerpt, struct varints columns[MESSAGE_COLUMNS],
                         size_t *last_receivers)
{
    const size_t count = excerpt->message_count;
    if (count)
        qsort(excerpt->messages, count, sizeof *excerpt->messages, by_sender);
    excerpt->message_count = 0;
    size_t row = 0, before_row = 0, last_sender = 0;
    for (size_t i = 0; i < count; i++) {
        const struct excerpt_message message = excerpt->messages[i];
        for (; row < message.sender; row++)
            before_row += excerpt->rows[row].count;
        const struct excerpt_row *from = &excerpt->rows[row],
                                 *to = &excerpt->rows[message.receiver];
        const size_t sender = sending_call(from, message.sent_ns);
        const size_t receiver = receiving_call(to, message.received_ns);
        if (sender == from->count || receiver == to->count)
            continue;
        excerpt->messages[excerpt->message_count++] = message;
        put(&columns[SENDER_STEP], before_row + sender - last_sender);
        put(&columns[RECEIVER_ROW], message.receiver);
        put(&columns[RECEIVER_STEP],
            folded((int64_t)receiver - (int64_t)last_receivers[message.receiver]));
        put(&columns[MESSAGE_TAG], folded(message.tag));
        put(&columns[MESSAGE_BYTES], message.bytes);
        last_sender = before_row + sender;
        last_receivers[message.receiver] = receiver;
    }
}

static void append_messages(struct excerpt *excerpt, struct varints *out)
{
    struct varints columns[MESSAGE_COLUMNS] = {0};
    size_t *last_receivers = calloc(excerpt->row_count + 1, sizeof *last_receivers);
    if (last_receivers)
        put_messages(excerpt, columns, last_receivers);
    out->failed |= !last_receivers;
    free(last_receivers);
    for (struct varints *column = columns; column < columns + MESSAGE_COLUMNS; column++) {
        out->failed |= column->failed || !ARRAY_RESERVE(out->bytes, out->size, column->size);
        for (size_t i = 0; !out->failed && i < column->size; i++)
            out->bytes[out->size++] = column->bytes[i];
        free(column->bytes);
    }
}

static json_t *deflated(const struct varints *plain)
{
    uLongf size = compressBound(plain->size);
    uint8_t *bytes = malloc(size), *text = malloc(size / 3 * 4 + 8);
    json_t *packed = NULL;
    if (bytes && text && compress2(bytes, &size, plain->bytes, plain->size, LEVEL) == Z_OK)
        packed =
            json_stringn_nocheck((char *)text, (size_t)EVP_EncodeBlock(text, bytes, (int)size));
    free(bytes);
    free(text);
    return packed;
}

json_t *excerpt_packed(struct excerpt *excerpt)
{
    struct varints out = {0};
    for (unsigned column = 0; column < FIRST_PART + ENTRY_PART_COUNT; column++)
        for (const struct excerpt_row *row = excerpt->rows;
             row < excerpt->rows + excerpt->row_count; row++)
            for (size_t i = 0; i < row->count; i++)
                put(&out, value_of(row, i, column));
    append_messages(excerpt, &out);
    json_t *packed = out.failed ? NULL : deflated(&out);
    free(out.bytes);
    return packed;
}
