#include "tests/bench/load/sender.h"

#include "agentd/base/event_loop.h"
#include "agentd/base/schedule.h"
#include "common/clock.h"
#include "common/saturating.h"
#include "tests/bench/load/noise.h"
#include "tests/bench/load/tables.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define MOST_SPOOLED_BYTES (UINT64_C(4) << 30)

enum { RECORDS_IN_FLIGHT = 256, BYTES_IN_FLIGHT = 1024 * 1024 };

/* Real agents each have a CPU for their half of the handshake. With more at once, this process
 * would miss the aggregator's deadline. */
enum { MOST_HANDSHAKES = 1024 };
#define TURN_NS (500 * NS_PER_MS)

struct spooled {
    STAILQ_ENTRY(spooled) next;
    uint64_t made_ns;
    uint64_t kept_ns;
    uint64_t sent_ns;
    struct frame_header header;
    size_t size;
    uint8_t bytes[];
};

struct connection {
    struct bufferevent *stream;
    bool answered;
    uint64_t heard_ns;
    uint64_t sent;
    uint64_t acknowledged;
    uint64_t refused;
    uint64_t bytes_in_flight;
};

struct sender {
    struct network *network;
    const char *node;
    struct event *timer; /* for the heartbeat, or for the next try to connect */
    struct connection connection;
    uint32_t failures;
    STAILQ_HEAD(, spooled) spool;
    struct spooled *unsent;
    uint64_t stored_ns; /* when the newest acknowledged totals were made; 0 between runs */
};

static uint32_t draw(struct network *network)
{
    return (uint32_t)noise_of(0, network->draws++);
}

static void fail(struct sender *sender)
{
    sender->network->connected -= sender->connection.answered;
    if (sender->connection.acknowledged > 0)
        sender->failures = 0;
    sender->network->streams -= sender->connection.stream != NULL;
    if (sender->connection.stream)
        bufferevent_free(sender->connection.stream);
    sender->connection = (struct connection){0};
    sender->unsent = STAILQ_FIRST(&sender->spool);
    event_loop_set_timer(sender->timer,
                         schedule_retry_ns(sender->failures++, draw(sender->network)));
}

static void send_records(struct sender *sender)
{
    struct connection *connection = &sender->connection;
    while (connection->answered && sender->unsent &&
           connection->sent - connection->acknowledged < RECORDS_IN_FLIGHT &&
           connection->bytes_in_flight < BYTES_IN_FLIGHT) {
        struct spooled *record = sender->unsent;
        record->sent_ns = clock_ns(CLOCK_MONOTONIC);
        sender->unsent = STAILQ_NEXT(record, next);
        connection->sent++;
        connection->bytes_in_flight += record->size;
        if (bufferevent_write(connection->stream, record->bytes, record->size) != 0)
            fail(sender);
    }
}

uint64_t sender_lag_ns(const struct sender *sender)
{
    const struct spooled *oldest = STAILQ_FIRST(&sender->spool);
    return oldest ? saturating_between(oldest->kept_ns, clock_ns(CLOCK_MONOTONIC)) : 0;
}

static void send_hello(struct sender *sender)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.node = (char *)sender->node;
    hello.version = MPIWATCH_VERSION;
    hello.unix_ns = clock_ns(CLOCK_REALTIME);
    hello.ranks = NODE_RANKS;
    hello.lag_ns = sender_lag_ns(sender);
    struct frame frame;
    struct error err;
    if (codec_encode(sender->network->codec, &(struct frame_header){.kind = FRAME_HELLO},
                     &hello.base, &frame, &err) != 0 ||
        bufferevent_write(sender->connection.stream, frame.bytes, frame.size) != 0)
        fail(sender);
}

static void release_oldest(struct sender *sender, uint64_t now_ns)
{
    struct network *network = sender->network;
    struct readings *readings = &network->readings;
    struct spooled *record = STAILQ_FIRST(&sender->spool);
    STAILQ_REMOVE_HEAD(&sender->spool, next);
    readings->records++;
    readings->bytes += record->size;
    readings->slowest_ack_ns = max_u64(readings->slowest_ack_ns, now_ns - record->sent_ns);
    if (record->header.kind != FRAME_TIMELINE) {
        const uint64_t stale_since_ns = sender->stored_ns ? sender->stored_ns : record->made_ns;
        readings->oldest_totals_ns =
            max_u64(readings->oldest_totals_ns, saturating_between(stale_since_ns, now_ns));
        sender->stored_ns = record->header.final ? 0 : record->made_ns;
    }
    sender->connection.acknowledged++;
    sender->connection.bytes_in_flight -= record->size;
    network->spooled_records--;
    network->spooled_bytes -= record->size;
    free(record);
}

static void take_ack(struct sender *sender, const Wire__Ack *ack)
{
    struct connection *connection = &sender->connection;
    sender->network->connected += !connection->answered;
    sender->network->refused += ack->refused - connection->refused;
    connection->answered = true;
    connection->refused = ack->refused;
    connection->heard_ns = clock_ns(CLOCK_MONOTONIC);
    while (connection->acknowledged < ack->records)
        release_oldest(sender, connection->heard_ns);
}

static void on_input(struct bufferevent *stream, void *context)
{
    struct sender *sender = context;
    struct evbuffer *input = bufferevent_get_input(stream);
    for (size_t size; (size = evbuffer_get_length(input)) > 0;) {
        struct frame frame;
        struct error err;
        const enum frame_status status =
            frame_parse(evbuffer_pullup(input, -1), size, &frame, &err);
        if (status == FRAME_PARTIAL)
            break;
        const Wire__Ack *ack =
            status == FRAME_WHOLE ? codec_decode_ack(sender->network->codec, &frame, &err) : NULL;
        if (!ack || ack->records > sender->connection.sent) {
            fail(sender);
            return;
        }
        take_ack(sender, ack);
        evbuffer_drain(input, frame.size);
    }
    send_records(sender);
}

static void on_event(struct bufferevent *stream, short what, void *sender)
{
    const int on = 1;
    if (!(what & BEV_EVENT_CONNECTED)) {
        fail(sender);
        return;
    }
    setsockopt(bufferevent_getfd(stream), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    send_hello(sender);
}

static void dial(struct sender *sender)
{
    struct network *network = sender->network;
    if (network->streams - network->connected >= MOST_HANDSHAKES) {
        event_loop_set_timer(sender->timer, TURN_NS);
        return;
    }
    struct error err;
    SSL *ssl = tls_client_create(network->tls, "127.0.0.1", &err);
    struct bufferevent *stream =
        ssl ? bufferevent_openssl_socket_new(network->base, -1, ssl, BUFFEREVENT_SSL_CONNECTING,
                                             BEV_OPT_CLOSE_ON_FREE)
            : NULL;
    sender->connection =
        (struct connection){.stream = stream, .heard_ns = clock_ns(CLOCK_MONOTONIC)};
    network->streams += stream != NULL;
    if (!stream ||
        bufferevent_socket_connect(stream, (const struct sockaddr *)&network->aggregator,
                                   sizeof network->aggregator) != 0 ||
        bufferevent_enable(stream, EV_READ | EV_WRITE) != 0)
        fail(sender);
    else
        bufferevent_setcb(stream, on_input, NULL, on_event, sender);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct sender *sender = context;
    const struct connection *connection = &sender->connection;
    event_loop_set_timer(sender->timer,
                         saturating_scaled(SCHEDULE_TOTALS_NS, 1 / sender->network->speed));
    if (!connection->stream)
        dial(sender);
    else if (clock_ns(CLOCK_MONOTONIC) - connection->heard_ns > LIMIT_SILENCE_S * NS_PER_S)
        fail(sender);
    else if (connection->answered)
        send_hello(sender);
}

struct sender *sender_create(struct network *network, const char *node, struct error *err)
{
    struct sender *sender = calloc(1, sizeof *sender);
    if (sender)
        sender->timer = evtimer_new(network->base, on_timer, sender);
    if (!sender || !sender->timer) {
        error_describe(err, "out of memory");
        free(sender);
        return NULL;
    }
    sender->network = network;
    sender->node = node;
    STAILQ_INIT(&sender->spool);
    return sender;
}

void sender_destroy(struct sender *sender)
{
    if (!sender)
        return;
    if (sender->connection.stream)
        bufferevent_free(sender->connection.stream);
    for (struct spooled *record = STAILQ_FIRST(&sender->spool), *next; record; record = next) {
        next = STAILQ_NEXT(record, next);
        free(record);
    }
    event_free(sender->timer);
    free(sender);
}

/* The first record brings the link up. */
int sender_keep(struct sender *sender, const struct frame *frame, uint64_t made_ns,
                struct error *err)
{
    struct network *network = sender->network;
    struct spooled *record =
        network->spooled_bytes < MOST_SPOOLED_BYTES ? malloc(sizeof *record + frame->size) : NULL;
    if (!record)
        return error_set(err, "the spools are full, with %s",
                         units_size((double)network->spooled_bytes).text);
    *record = (struct spooled){.made_ns = made_ns,
                               .kept_ns = clock_ns(CLOCK_MONOTONIC),
                               .header = frame->header,
                               .size = frame->size};
    memcpy(record->bytes, frame->bytes, frame->size);
    STAILQ_INSERT_TAIL(&sender->spool, record, next);
    sender->unsent = sender->unsent ? sender->unsent : record;
    network->spooled_records++;
    network->spooled_bytes += frame->size;
    if (!evtimer_pending(sender->timer, NULL))
        event_loop_set_timer(sender->timer, 0);
    send_records(sender);
    return 0;
}
