/* link.c - frames in, acknowledgements out.
 *
 * Memory: a link reads ahead by a small window. A larger frame needs memory from one pool while it
 * arrives, and any frame needs memory from another to be queued; a link that gets none stops
 * reading, and its agent spools. There are two pools so that a stalled large frame holds up only
 * other large ones. No read watermark is set: on reaching one, libevent leaves the rest of a TLS
 * record unread until more comes.
 *
 * A bad payload costs one record. After a bad header the next frame cannot be found, so the link is
 * dropped. A closed link lives on until the writer has returned its records.
 *
 * A trace's blocks are not acknowledged, and are dropped if their queue is full. */
#include "aggregatord/ingest/link.h"

#include "aggregatord/ingest/clock_offset.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/tls.h"
#include "proto/limits.h"
#include "proto/trace_file.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FRESH_ANSWER_NS (2 * NS_PER_S * LIMIT_TOTALS_S)

enum {
    WINDOW_BYTES = 32 * 1024,
    POOL_BYTES = 64 * 1024 * 1024,
    MOST_UNSENT_BYTES = 256 * 1024,
    HELLO_TIMEOUT_S = 20,
    CLOSE_TIMEOUT_S = 1,
    MANY_LINKS = 256,
    MOST_ORDERED_PARTS = 64, /* of one run on one node; there are several after a restart */
};

struct link {
    struct links *links;
    TAILQ_ENTRY(link) in_all;
    struct bufferevent *stream; /* NULL once closed */
    struct event *deadline;     /* for the first Hello, or for closing a dropped link */
    char peer[64];
    struct agent *agent; /* NULL until the first Hello */
    struct clock_readings offset;
    bool dropped;

    struct link_pool *awaited;
    TAILQ_ENTRY(link) in_waiting;
    size_t assembling_bytes;

    size_t with_writer;
    uint64_t records;
    uint64_t answered_ns; /* 0 before the first acknowledgement */
    uint64_t refused;
    char reason[sizeof((struct delivery *)NULL)->reason];
};

static void stop_waiting(struct link *link)
{
    if (link->awaited)
        TAILQ_REMOVE(&link->awaited->waiting, link, in_waiting);
    link->awaited = NULL;
}

static void end_assembly(struct link *link)
{
    link->links->assembling.used_bytes -= link->assembling_bytes;
    link->assembling_bytes = 0;
}

static void close_link(struct link *link)
{
    struct links *links = link->links;
    if (link->stream) {
        stop_waiting(link);
        end_assembly(link);
        event_free(link->deadline);
        bufferevent_free(link->stream);
        link->stream = NULL;
        links->open_count--;
    }
    if (link->with_writer > 0)
        return;
    if (link->agent)
        agents_disconnect(links->agents, link->agent);
    TAILQ_REMOVE(&links->all, link, in_all);
    free(link);
}

static const char *name_of(const struct link *link)
{
    return link->agent ? agent_node(link->agent) : link->peer;
}

static int send_ack_with(struct link *link, Wire__TraceOrder *order, struct error *err)
{
    Wire__Ack ack = WIRE__ACK__INIT;
    ack.records = link->records;
    ack.refused = link->refused;
    ack.reason = link->reason;
    ack.takes_traces = true;
    ack.order = order;
    link->answered_ns = clock_ns(CLOCK_MONOTONIC);
    struct frame frame;
    if (evbuffer_get_length(bufferevent_get_output(link->stream)) > MOST_UNSENT_BYTES)
        return error_set(err, "it does not read its acknowledgements");
    if (codec_encode(link->links->codec, &(struct frame_header){.kind = FRAME_ACK}, &ack.base,
                     &frame, err) != 0)
        return -1;
    return bufferevent_write(link->stream, frame.bytes, frame.size) == 0
               ? 0
               : error_set(err, "out of memory");
}

static int send_ack(struct link *link, struct error *err)
{
    return send_ack_with(link, NULL, err);
}

/* Users' orders must not fill the output, or the link would be dropped. */
void links_send_order(void *context, const struct window_order *order)
{
    const struct links *links = context;
    struct link *link;
    TAILQ_FOREACH(link, &links->all, in_all) {
        if (!link->stream || !link->agent || link->dropped ||
            evbuffer_get_length(bufferevent_get_output(link->stream)) > MOST_UNSENT_BYTES / 2)
            continue;
        size_t count;
        const struct ordered_part *parts =
            window_order_find(order, agent_node(link->agent), &count);
        uint64_t ids[MOST_ORDERED_PARTS];
        Wire__TraceOrder message = WIRE__TRACE_ORDER__INIT;
        message.duration_ns = order->duration_ns;
        message.part = ids;
        for (; message.n_part < count && message.n_part < MOST_ORDERED_PARTS; message.n_part++)
            ids[message.n_part] = parts[message.n_part].id;
        if (count > 0)
            send_ack_with(link, &message, &(struct error){0});
    }
}

/* Tells the agent why. The link is closed when its deadline passes. */
static void drop(struct link *link, const char *reason)
{
    struct error ignored;
    log_throttled(&link->links->dropped_links, "dropped the link from %s: %s", name_of(link),
                  reason);
    agents_count_turned_away(link->links->agents, TURNED_LINK);
    text_to_utf8(reason, link->reason, sizeof link->reason);
    send_ack(link, &ignored);
    link->dropped = true;
    stop_waiting(link);
    bufferevent_disable(link->stream, EV_READ);
    evtimer_add(link->deadline, &(struct timeval){.tv_sec = CLOSE_TIMEOUT_S});
}

static bool has_room(const struct link_pool *pool)
{
    return pool->used_bytes < POOL_BYTES;
}

static bool take_share(struct link *link, struct link_pool *pool, size_t bytes)
{
    if (has_room(pool)) {
        pool->used_bytes += bytes;
        return true;
    }
    bufferevent_disable(link->stream, EV_READ);
    link->awaited = pool;
    TAILQ_INSERT_TAIL(&pool->waiting, link, in_waiting);
    return false;
}

/* These four return 1 if they took a frame from the input, 0 if it must wait, -1 to drop. */

static int take_hello(struct link *link, struct evbuffer *input, size_t size, struct error *err)
{
    struct links *links = link->links;
    const uint8_t *bytes = evbuffer_pullup(input, (ev_ssize_t)size);
    struct frame frame;
    if (!bytes)
        return error_set(err, "out of memory");
    if (frame_parse(bytes, size, &frame, err) != FRAME_WHOLE)
        return -1;
    const Wire__Hello *hello = codec_decode_hello(links->codec, &frame, err);
    if (hello && !link->agent)
        link->agent = agents_connect(links->agents, hello, err);
    if (!hello || !link->agent)
        return -1;
    evtimer_del(link->deadline);
    clock_offset_add(&link->offset, hello->unix_ns, clock_ns(CLOCK_REALTIME));
    agents_note_hello(links->agents, link->agent, hello, clock_offset_s(&link->offset),
                      clock_ns(CLOCK_MONOTONIC));
    evbuffer_drain(input, size);
    /* With many links, skip the answer to a Hello if a recent acknowledgement has already shown the
     * agent that we are alive. */
    const bool needless = links->open_count > MANY_LINKS && link->answered_ns &&
                          clock_ns(CLOCK_MONOTONIC) - link->answered_ns < FRESH_ANSWER_NS;
    return needless || send_ack(link, err) == 0 ? 1 : -1;
}

static int take_record(struct link *link, struct evbuffer *input, size_t size, struct error *err)
{
    struct link_pool *queued = &link->links->queued;
    if (!take_share(link, queued, sizeof(struct delivery) + size))
        return 0;
    struct delivery *delivery = malloc(sizeof *delivery + size);
    if (!delivery) {
        queued->used_bytes -= sizeof *delivery + size;
        return error_set(err, "out of memory");
    }
    *delivery = (struct delivery){
        .sender = link, .clock_offset_s = clock_offset_s(&link->offset), .size = size};
    evbuffer_remove(input, delivery->frame, size);
    link->with_writer++;
    writer_submit(link->links->writer, delivery);
    end_assembly(link);
    return 1;
}

/* A block with a bad payload shows as a gap. */
static int take_block(struct link *link, struct evbuffer *input, size_t size, struct error *err)
{
    const uint8_t *bytes = evbuffer_pullup(input, (ev_ssize_t)size);
    struct frame frame;
    if (!bytes)
        return error_set(err, "out of memory");
    if (size <= TRACE_LARGEST_FRAME_BYTES && frame_parse(bytes, size, &frame, err) == FRAME_WHOLE)
        trace_writer_submit(link->links->traces, agent_node(link->agent), &frame);
    evbuffer_drain(input, size);
    end_assembly(link);
    return 1;
}

static int take_frame(struct link *link, struct error *err)
{
    struct evbuffer *input = bufferevent_get_input(link->stream);
    uint8_t header[FRAME_HEADER_BYTES];
    const ev_ssize_t copied = evbuffer_copyout(input, header, sizeof header);
    struct frame frame;
    const enum frame_status status =
        frame_parse(header, copied > 0 ? (size_t)copied : 0, &frame, err);
    if (status != FRAME_WHOLE && status != FRAME_PARTIAL)
        return -1;
    if (copied < FRAME_HEADER_BYTES)
        return 0;
    const bool is_record = frame_is_record(frame.header.kind);
    const bool is_block = frame.header.kind == FRAME_TRACE;
    if (is_record || is_block ? !link->agent
                              : frame.header.kind != FRAME_HELLO || frame.size > WINDOW_BYTES)
        return error_set(err, "an agent sends a Hello, then records and Hellos");
    if (frame.size > WINDOW_BYTES && !link->assembling_bytes) {
        if (!take_share(link, &link->links->assembling, frame.size))
            return 0;
        link->assembling_bytes = frame.size;
    }
    if (evbuffer_get_length(input) < frame.size)
        return 0;
    return (is_record  ? take_record
            : is_block ? take_block
                       : take_hello)(link, input, frame.size, err);
}

static void take_frames(struct link *link)
{
    struct error err;
    int result = !link->awaited && !link->dropped;
    while (result > 0)
        result = take_frame(link, &err);
    if (result < 0)
        drop(link, err.text);
}

static void resume_waiting(struct links *links)
{
    for (;;) {
        struct link *link = has_room(&links->queued) ? TAILQ_FIRST(&links->queued.waiting) : NULL;
        if (!link && has_room(&links->assembling))
            link = TAILQ_FIRST(&links->assembling.waiting);
        if (!link)
            return;
        stop_waiting(link);
        bufferevent_enable(link->stream, EV_READ);
        take_frames(link);
    }
}

static void on_readable(struct bufferevent *stream, void *context)
{
    (void)stream;
    struct link *link = context;
    take_frames(link);
    resume_waiting(link->links);
}

static void end_link(struct link *link)
{
    struct links *links = link->links;
    close_link(link);
    resume_waiting(links);
}

static void note_failed_handshake(struct link *link, const SSL *ssl, unsigned long code)
{
    const char *cause = tls_failure(ssl, code);
    log_throttled(&link->links->failed_handshakes, "no TLS handshake with %s: %s", link->peer,
                  cause);
    const char *node = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    const bool we_refused = SSL_get_verify_result(ssl) != X509_V_OK;
    const bool alerted = ERR_GET_LIB(code) == ERR_LIB_SSL &&
                         ERR_GET_REASON(code) > SSL_AD_REASON_OFFSET &&
                         ERR_GET_REASON(code) <= SSL_AD_REASON_OFFSET + UINT8_MAX;
    if (!node || !(we_refused || alerted))
        return;
    char reason[256];
    snprintf(reason, sizeof reason, "%s: %s",
             we_refused ? "certificate refused" : "refusing the aggregator's certificate", cause);
    agents_note_refused(link->links->agents, node, link->peer, reason, clock_ns(CLOCK_MONOTONIC));
}

static void on_event(struct bufferevent *stream, short events, void *context)
{
    struct link *link = context;
    if (events & BEV_EVENT_CONNECTED)
        return;
    const SSL *ssl = bufferevent_openssl_get_ssl(stream);
    if (ssl && !SSL_is_init_finished(ssl))
        note_failed_handshake(link, ssl, bufferevent_get_openssl_error(stream));
    end_link(link);
}

static void on_deadline(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    (void)events;
    struct link *link = context;
    if (!link->dropped)
        log_throttled(&link->links->failed_handshakes, "%s did not greet us within %d s",
                      link->peer, HELLO_TIMEOUT_S);
    end_link(link);
}

void link_open(struct links *links, struct bufferevent *stream, const char *peer)
{
    struct link *link = calloc(1, sizeof *link);
    if (link)
        link->deadline = evtimer_new(bufferevent_get_base(stream), on_deadline, link);
    if (!link || !link->deadline) {
        log_throttled(&links->dropped_links, "dropped the link from %s: out of memory", peer);
        bufferevent_free(stream);
        free(link);
        return;
    }
    link->links = links;
    link->stream = stream;
    snprintf(link->peer, sizeof link->peer, "%s", peer);
    TAILQ_INSERT_TAIL(&links->all, link, in_all);
    links->open_count++;
    const struct timeval silence = {.tv_sec = LIMIT_SILENCE_S};
    bufferevent_setcb(stream, on_readable, NULL, on_event, link);
    if (bufferevent_set_timeouts(stream, &silence, &silence) != 0 ||
        evtimer_add(link->deadline, &(struct timeval){.tv_sec = HELLO_TIMEOUT_S}) != 0 ||
        bufferevent_enable(stream, EV_READ) != 0)
        close_link(link);
}

static void count_delivery(struct link *link, const struct delivery *delivery)
{
    struct links *links = link->links;
    links->queued.used_bytes -= sizeof *delivery + delivery->size;
    link->records++;
    if (!delivery->refused)
        return;
    link->refused++;
    if (!link->dropped)
        memcpy(link->reason, delivery->reason, sizeof link->reason);
    agents_count_refusal(links->agents, link->agent);
    log_throttled(&links->refused_records, "refused a record from %s: %s", name_of(link),
                  delivery->reason);
}

void links_acknowledge(struct links *links)
{
    struct deliveries done = STAILQ_HEAD_INITIALIZER(done);
    writer_collect(links->writer, &done);
    for (struct delivery *delivery = STAILQ_FIRST(&done), *next; delivery; delivery = next) {
        struct link *link = delivery->sender;
        struct error err;
        next = STAILQ_NEXT(delivery, next);
        count_delivery(link, delivery);
        free(delivery);
        link->with_writer--;
        if (next && next->sender == link)
            continue;
        if (!link->stream)
            close_link(link);
        else if (send_ack(link, &err) != 0 && !link->dropped)
            drop(link, err.text);
    }
    resume_waiting(links);
}

void links_close_all(struct links *links)
{
    for (struct link *link = TAILQ_FIRST(&links->all), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_all);
        link->with_writer = 0;
        close_link(link);
    }
}
