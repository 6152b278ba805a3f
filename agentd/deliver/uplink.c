/* uplink.c - a record leaves the spool once acknowledged. After a lost connection we resend from
 * the oldest, and the aggregator ignores repeats. The link counts as up only once our Hello has
 * been answered: TLS 1.3 tells a client that its certificate was refused only after the handshake.
 *
 * A trace's blocks take what records leave of the link. Few are handed to it at a time, so that the
 * next record finds little in front of it. */
#include "agentd/deliver/uplink.h"

#include "agentd/base/event_loop.h"
#include "agentd/base/schedule.h"
#include "agentd/deliver/dialer.h"
#include "agentd/deliver/trace_queue.h"
#include "common/clock.h"
#include "common/log.h"
#include "proto/codec.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/util.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SILENCE_NS (LIMIT_SILENCE_S * NS_PER_S)

enum {
    RECORDS_IN_FLIGHT = 256,
    BYTES_IN_FLIGHT = 1024 * 1024,
    LARGEST_ACK_BYTES = 64 * 1024,
    TRACE_QUEUE_BYTES = 32 * 1024 * 1024,
    UNSENT_BLOCK_BYTES = 128 * 1024,           /* in our output, and again in the kernel's */
    UNSENT_LAST_BLOCK_BYTES = 4 * 1024 * 1024, /* in front of their part's final record */
};

/* What this outage has put in the log. A fault of TLS needs a person, so it is always named. */
enum outage { OUTAGE_NONE, OUTAGE_LOGGED, OUTAGE_TLS_LOGGED };

struct connection {
    struct bufferevent *stream;
    bool answered;
    bool takes_traces;
    uint64_t opened_ns;
    uint64_t heard_ns;
    uint64_t acknowledged;
    uint64_t refused;
};

struct uplink {
    struct uplink_settings settings;
    struct event_base *base;
    SSL_CTX *tls;
    struct codec *codec;
    struct trace_queue *blocks;
    struct event *retry;
    struct event *heartbeat;
    struct event *hold;
    struct dialer *dialer;
    struct connection connection;
    uint32_t failures;
    enum outage outage;
    bool finishing;
};

static void disconnect(struct uplink *uplink)
{
    dialer_destroy(uplink->dialer);
    uplink->dialer = NULL;
    if (uplink->connection.stream)
        bufferevent_free(uplink->connection.stream);
    uplink->connection = (struct connection){0};
}

static void fail(struct uplink *uplink, enum outage outage, const char *cause)
{
    if (outage > uplink->outage) {
        log_line("cannot deliver to the aggregator at %s: %s; records wait in the spool",
                 uplink->settings.aggregator, cause);
        uplink->outage = outage;
    }
    /* An aggregator that greets us and then hangs up does not reset the back-off. */
    const struct connection *lost = &uplink->connection;
    if (lost->acknowledged > 0 || lost->heard_ns - lost->opened_ns >= SCHEDULE_TOTALS_NS)
        uplink->failures = 0;
    disconnect(uplink);
    spool_rewind(uplink->settings.spool);
    event_del(uplink->heartbeat);
    uint32_t entropy;
    evutil_secure_rng_get_bytes(&entropy, sizeof entropy);
    event_loop_set_timer(uplink->retry, schedule_retry_ns(uplink->failures++, entropy));
    if (uplink->finishing)
        event_base_loopbreak(uplink->base);
}

static int send_frame(struct uplink *uplink, const struct frame *frame, struct error *err)
{
    return bufferevent_write(uplink->connection.stream, frame->bytes, frame->size) == 0
               ? 0
               : error_set(err, "out of memory");
}

static int send_hello(struct uplink *uplink, struct error *err)
{
    const struct uplink_settings *settings = &uplink->settings;
    const struct spool_backlog backlog = spool_backlog(settings->spool);
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.node = (char *)settings->node;
    hello.version = MPIWATCH_VERSION;
    hello.unix_ns = clock_ns(CLOCK_REALTIME);
    hello.ranks = settings->count_ranks(settings->context);
    hello.spool_bytes = backlog.bytes;
    hello.lag_ns = backlog.oldest_age_ns;
    hello.lost_records = settings->loss_log->lost_records;
    hello.refused_ranks = settings->loss_log->refused_ranks;
    const struct tls_expiry expiry = tls_expiry_of(uplink->tls);
    hello.certificate_expires_unix_s = expiry.certificate_unix_s;
    hello.ca_expires_unix_s = expiry.ca_unix_s;
    struct frame frame;
    if (codec_encode(uplink->codec, &(struct frame_header){.kind = FRAME_HELLO}, &hello.base,
                     &frame, err) != 0)
        return -1;
    return send_frame(uplink, &frame, err);
}

static size_t unsent_bytes(const struct uplink *uplink)
{
    struct bufferevent *stream = uplink->connection.stream;
    return stream ? evbuffer_get_length(bufferevent_get_output(stream)) : 0;
}

static int send_block(struct uplink *uplink, const struct frame *block, struct error *err)
{
    if (uplink->connection.takes_traces)
        return send_frame(uplink, block, err);
    loss_log_line(uplink->settings.loss_log,
                  "the aggregator is too old to store traces, so they are dropped; upgrade it");
    return 0;
}

static int send_blocks(struct uplink *uplink, struct error *err)
{
    const struct spool_backlog backlog = spool_backlog(uplink->settings.spool);
    if (!uplink->connection.answered || backlog.records > backlog.records_in_flight)
        return 0;
    for (struct frame block;
         unsent_bytes(uplink) < UNSENT_BLOCK_BYTES && trace_queue_take(uplink->blocks, &block);)
        if (send_block(uplink, &block, err) != 0)
            return -1;
    return 0;
}

/* The aggregator summarises a run at its last record, and should have the whole trace by then. */
static int send_last_blocks(struct uplink *uplink, uint64_t part, struct error *err)
{
    for (struct frame block; unsent_bytes(uplink) < UNSENT_LAST_BLOCK_BYTES &&
                             trace_queue_take_of_part(uplink->blocks, part, &block);)
        if (send_block(uplink, &block, err) != 0)
            return -1;
    return 0;
}

static int send_records(struct uplink *uplink, struct error *err)
{
    struct spool *spool = uplink->settings.spool;
    const bool held = evtimer_pending(uplink->hold, NULL) && !uplink->finishing;
    while (uplink->connection.answered && !held) {
        const struct spool_backlog backlog = spool_backlog(spool);
        struct frame frame;
        if (backlog.records_in_flight >= RECORDS_IN_FLIGHT ||
            backlog.bytes_in_flight >= BYTES_IN_FLIGHT || !spool_next(spool, &frame))
            break;
        if ((frame.header.final && send_last_blocks(uplink, frame.header.part, err) != 0) ||
            send_frame(uplink, &frame, err) != 0)
            return -1;
    }
    return 0;
}

void uplink_wake(struct uplink *uplink)
{
    struct error err;
    if (send_records(uplink, &err) != 0 || send_blocks(uplink, &err) != 0)
        fail(uplink, OUTAGE_LOGGED, err.text);
    if (uplink->finishing && spool_backlog(uplink->settings.spool).records == 0 &&
        unsent_bytes(uplink) == 0)
        event_base_loopbreak(uplink->base);
}

void uplink_send_block(struct uplink *uplink, const struct frame *frame)
{
    if (trace_queue_add(uplink->blocks, frame) > 0)
        loss_log_line(uplink->settings.loss_log,
                      "traces come faster than they can be delivered, so some will have gaps");
    uplink_wake(uplink);
}

static void on_output_drained(struct bufferevent *stream, void *uplink)
{
    (void)stream;
    uplink_wake(uplink);
}

/* No delay is added while records wait, so that repeated delays cannot starve them. */
void uplink_hold(struct uplink *uplink, uint32_t world_size)
{
    const struct spool_backlog backlog = spool_backlog(uplink->settings.spool);
    uint32_t entropy;
    evutil_secure_rng_get_bytes(&entropy, sizeof entropy);
    const uint64_t hold_ns = schedule_hold_ns(world_size, entropy);
    if (hold_ns > 0 && backlog.records == backlog.records_in_flight)
        event_loop_set_timer(uplink->hold, hold_ns);
}

static void on_hold_over(evutil_socket_t fd, short what, void *uplink)
{
    (void)fd;
    (void)what;
    uplink_wake(uplink);
}

static int take_ack(struct uplink *uplink, const Wire__Ack *ack, struct error *err)
{
    struct connection *connection = &uplink->connection;
    struct spool *spool = uplink->settings.spool;
    if (ack->records < connection->acknowledged ||
        ack->records - connection->acknowledged > spool_backlog(spool).records_in_flight)
        return error_set(err, "it acknowledged records that were not sent");
    spool_acknowledge(spool, ack->records - connection->acknowledged);
    if (ack->refused > connection->refused)
        loss_log_line(uplink->settings.loss_log, "the aggregator refused a record: %s",
                      ack->reason);
    if (uplink->outage != OUTAGE_NONE)
        log_line("delivering to the aggregator at %s", uplink->settings.aggregator);
    uplink->outage = OUTAGE_NONE;
    connection->answered = true;
    connection->heard_ns = clock_ns(CLOCK_MONOTONIC);
    connection->acknowledged = ack->records;
    connection->refused = ack->refused;
    connection->takes_traces = ack->takes_traces;
    if (ack->order)
        uplink->settings.take_order(uplink->settings.context, ack->order);
    return 0;
}

static int take_acks(struct uplink *uplink, struct evbuffer *input, struct error *err)
{
    for (size_t size; (size = evbuffer_get_length(input)) > 0;) {
        const uint8_t *bytes = evbuffer_pullup(input, -1);
        if (!bytes)
            return error_set(err, "out of memory");
        struct frame frame;
        const enum frame_status status = frame_parse(bytes, size, &frame, err);
        if (status == FRAME_PARTIAL)
            return frame.size <= LARGEST_ACK_BYTES ? 0 : error_set(err, "its answer is too large");
        const Wire__Ack *ack =
            status == FRAME_WHOLE ? codec_decode_ack(uplink->codec, &frame, err) : NULL;
        if (!ack)
            return error_set(err, "its answer is not understood: %s", err->text);
        if (take_ack(uplink, ack, err) != 0)
            return -1;
        evbuffer_drain(input, frame.size);
    }
    return 0;
}

static void on_input(struct bufferevent *stream, void *context)
{
    struct uplink *uplink = context;
    struct error err;
    if (take_acks(uplink, bufferevent_get_input(stream), &err) != 0)
        fail(uplink, OUTAGE_LOGGED, err.text);
    else
        uplink_wake(uplink);
}

/* libevent queues SSL_get_error's verdict among OpenSSL's own codes. Returns 0 for a mere hang-up.
 */
static unsigned long tls_fault_of(struct bufferevent *stream)
{
    unsigned long fault = 0;
    for (unsigned long code; (code = bufferevent_get_openssl_error(stream));)
        if (ERR_GET_LIB(code) == ERR_LIB_SSL &&
            ERR_GET_REASON(code) != SSL_R_UNEXPECTED_EOF_WHILE_READING)
            fault = code;
    return fault;
}

static void on_event(struct bufferevent *stream, short what, void *context)
{
    struct uplink *uplink = context;
    const int cause = errno;
    struct error err;
    if (what & BEV_EVENT_CONNECTED) {
        if (send_hello(uplink, &err) != 0)
            fail(uplink, OUTAGE_LOGGED, err.text);
        return;
    }
    const unsigned long fault = uplink->tls ? tls_fault_of(stream) : 0;
    if (fault) {
        error_describe(&err, "TLS: %s", tls_failure(bufferevent_openssl_get_ssl(stream), fault));
        fail(uplink, OUTAGE_TLS_LOGGED, err.text);
    } else {
        const bool has_cause = (what & BEV_EVENT_ERROR) && cause != 0 && cause != EAGAIN;
        fail(uplink, OUTAGE_LOGGED, has_cause ? strerror(cause) : "it closed the connection");
    }
}

/* Takes the socket. */
static struct bufferevent *open_stream(struct uplink *uplink, int fd, struct error *err)
{
    struct bufferevent *stream = NULL;
    error_describe(err, "out of memory");
    if (!uplink->settings.address.is_unix) {
        setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_BLOCK_BYTES}, sizeof(int));
        SSL *ssl = tls_client_create(uplink->tls, uplink->settings.address.host, err);
        if (ssl) {
            /* A refused agent gets to send no Hello, and a shared certificate names no node. So
             * the server-name field carries ours, only for 'aggctl status' to say who failed. */
            SSL_set_tlsext_host_name(ssl, uplink->settings.node);
            stream = bufferevent_openssl_socket_new(
                uplink->base, fd, ssl, BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
        }
    } else {
        stream = bufferevent_socket_new(uplink->base, fd, BEV_OPT_CLOSE_ON_FREE);
    }
    if (!stream)
        close(fd);
    return stream;
}

static int greet(struct uplink *uplink, int fd, struct error *err)
{
    struct connection *connection = &uplink->connection;
    connection->stream = open_stream(uplink, fd, err);
    if (!connection->stream)
        return -1;
    connection->opened_ns = connection->heard_ns = clock_ns(CLOCK_MONOTONIC);
    /* By default one turn of a loop that is busy with ranks would send only 16 KiB. */
    bufferevent_set_max_single_write(connection->stream, UNSENT_LAST_BLOCK_BYTES);
    bufferevent_setcb(connection->stream, on_input, on_output_drained, on_event, uplink);
    if (bufferevent_enable(connection->stream, EV_READ | EV_WRITE) != 0)
        return error_set(err, "cannot watch the connection");
    event_loop_set_timer(uplink->heartbeat, SCHEDULE_TOTALS_NS);
    /* With TLS the Hello is made after the handshake, or the time in it would be stale. */
    return uplink->tls ? 0 : send_hello(uplink, err);
}

static void on_dialed(void *context, int fd, const char *failure)
{
    struct uplink *uplink = context;
    struct error err;
    dialer_destroy(uplink->dialer);
    uplink->dialer = NULL;
    if (fd < 0 || greet(uplink, fd, &err) != 0)
        fail(uplink, OUTAGE_LOGGED, fd < 0 ? failure : err.text);
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
    struct uplink *uplink = context;
    struct error err;
    (void)fd;
    (void)what;
    uplink->dialer =
        dialer_create(uplink->base, &uplink->settings.address, on_dialed, uplink, &err);
    if (!uplink->dialer)
        fail(uplink, OUTAGE_LOGGED, err.text);
}

static int beat(struct uplink *uplink, struct error *err)
{
    if (clock_ns(CLOCK_MONOTONIC) - uplink->connection.heard_ns > SILENCE_NS)
        return error_set(err, "no answer for %d s", LIMIT_SILENCE_S);
    return uplink->connection.answered ? send_hello(uplink, err) : 0;
}

static void on_heartbeat(evutil_socket_t fd, short what, void *context)
{
    struct uplink *uplink = context;
    struct error err;
    (void)fd;
    (void)what;
    event_loop_set_timer(uplink->heartbeat, SCHEDULE_TOTALS_NS);
    if (beat(uplink, &err) != 0)
        fail(uplink, OUTAGE_LOGGED, err.text);
}

static int set_up(struct uplink *uplink, struct error *err)
{
    uplink->codec = codec_create(err);
    uplink->blocks = trace_queue_create(TRACE_QUEUE_BYTES, err);
    uplink->retry = evtimer_new(uplink->base, on_retry, uplink);
    uplink->heartbeat = evtimer_new(uplink->base, on_heartbeat, uplink);
    uplink->hold = evtimer_new(uplink->base, on_hold_over, uplink);
    if (!uplink->codec || !uplink->blocks || !uplink->retry || !uplink->hold || !uplink->heartbeat)
        return error_set(err, "out of memory");
    event_loop_set_timer(uplink->retry, 0);
    return 0;
}

struct uplink *uplink_create(struct event_base *base, const struct uplink_settings *settings,
                             struct error *err)
{
    struct uplink *uplink = malloc(sizeof *uplink);
    if (!uplink) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *uplink = (struct uplink){.settings = *settings, .base = base};
    if (set_up(uplink, err) == 0)
        return uplink;
    uplink_destroy(uplink);
    return NULL;
}

void uplink_destroy(struct uplink *uplink)
{
    if (!uplink)
        return;
    disconnect(uplink);
    event_loop_free_event(uplink->retry);
    event_loop_free_event(uplink->heartbeat);
    event_loop_free_event(uplink->hold);
    trace_queue_destroy(uplink->blocks);
    codec_destroy(uplink->codec);
    SSL_CTX_free(uplink->tls);
    free(uplink);
}

int uplink_load_tls(struct uplink *uplink, const struct tls_files *files, struct error *err)
{
    if (uplink->settings.address.is_unix)
        return 0;
    SSL_CTX *tls = tls_context_create(TLS_AGENT, files, err);
    if (!tls)
        return -1;
    SSL_CTX_free(uplink->tls);
    uplink->tls = tls;
    if (uplink->connection.answered)
        event_loop_set_timer(uplink->heartbeat, 0);
    if (evtimer_pending(uplink->retry, NULL))
        event_loop_set_timer(uplink->retry, 0);
    return 0;
}

void uplink_finish(struct uplink *uplink)
{
    uplink->finishing = true;
    if (evtimer_pending(uplink->retry, NULL))
        event_loop_set_timer(uplink->retry, 0);
    uplink_wake(uplink);
}
