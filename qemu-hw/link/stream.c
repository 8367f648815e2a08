/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cable between two hosts. Each end has both rings, and TCP keeps the
 * copies alike. As the read position travels back, no more than a ring is ever
 * under way: the socket is always read, and a full cable does not hold up link
 * states.
 */
#include "link/stream.h"

#include "link/auth.h"
#include "link/link_migration.h"
#include "link/inet.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* While the peer is not there yet. It bounds how late the link comes up. */
#define RETRY_SOON (100 * HCA_MS)
/* After a refusal, which is likely to be repeated. */
#define RETRY_LATER HCA_SECOND
/* The machine watches only for input, so a full socket is polled. */
#define RETRY_WRITE HCA_MS
/* Bounds one read, as a ring link bounds one batch. */
#define READ_BYTES (256 << 10)
/* Only a peer that confirms what it has not read can cause more. */
#define MAX_UNWRITTEN (4 * HCA_RING_BYTES)

#define SECRET ":secret="
#define INHERITED "fd="

typedef struct StreamLink {
    HcaRingLink end;
    char *address;
    struct addrinfo *places;      /* NULL if the socket is inherited */
    const struct addrinfo *place; /* the one last tried */
    HcaAuth *auth;                /* NULL without a secret */
    bool listens;
    int inherited;
    int listener;
    int connection;
    bool leaving; /* the connection lasts only until the peer has read it all */
    HcaTimer *timer; /* for the next attempt, or for the peer's greeting */
    HcaTimer *write_timer;

    HcaCableRing *out; /* both NULL until greeted */
    HcaCableRing *in;
    uint64_t copied; /* how much of `out` has gone into `output` */
    HcaStreamMessage told;
    GByteArray *output;
    GByteArray *input;
} StreamLink;

static StreamLink *stream_of(HcaRingLink *end)
{
    return HCA_CONTAINER(end, StreamLink, end);
}

static void warn(StreamLink *stream, const char *problem, const char *detail)
{
    hca_ring_link_warn(
        &stream->end,
        g_strdup_printf("cable '%s': %s%s", stream->address, problem, detail));
}

static void start_timer(StreamLink *stream, HcaTimer *timer, int64_t delay)
{
    HcaMachine *m = stream->end.machine;

    m->timer_set(timer, m->now(m, HCA_CLOCK_HOST) + delay);
}

static void close_socket(StreamLink *stream, int *fd)
{
    if (*fd >= 0) {
        stream->end.machine->watch(stream->end.machine, *fd, NULL, NULL);
        hca_close_fds(fd, 1);
    }
}

static void disconnect(StreamLink *stream)
{
    stream->leaving = false;
    close_socket(stream, &stream->connection);
    g_clear_pointer(&stream->out, hca_cable_ring_free);
    g_clear_pointer(&stream->in, hca_cable_ring_free);
    g_byte_array_set_size(stream->output, 0);
    g_byte_array_set_size(stream->input, 0);
}

static void hang_up(StreamLink *stream, int64_t retry_delay)
{
    hca_link_migration_peer_left(&stream->end);
    disconnect(stream);
    start_timer(stream, stream->timer, retry_delay);
}

static void broken(HcaRingLink *end, const char *cause)
{
    warn(stream_of(end), "dropped the peer, as ", cause);
    hang_up(stream_of(end), RETRY_LATER);
}

/* It may run inside the owner's calls, so it leaves a failure to the reader. */
static void write_output(void *opaque)
{
    StreamLink *stream = opaque;
    GByteArray *output = stream->output;
    ssize_t count = output->len ? send(stream->connection, output->data,
                                       output->len, MSG_NOSIGNAL)
                                : 0;

    if ((count < 0 && errno != EAGAIN && errno != EINTR) ||
        output->len > MAX_UNWRITTEN) {
        shutdown(stream->connection, SHUT_RDWR);
        count = output->len;
    }
    g_byte_array_remove_range(output, 0, (unsigned)MAX(count, 0));
    if (output->len) {
        start_timer(stream, stream->write_timer, RETRY_WRITE);
    } else if (stream->leaving) {
        shutdown(stream->connection, SHUT_WR);
    }
}

static void queue_message(StreamLink *stream, const uint8_t *record,
                          uint32_t length)
{
    HcaStreamMessage message = stream->told;

    message.length = length;
    g_byte_array_append(stream->output, (uint8_t *)&message, sizeof(message));
    if (length) {
        g_byte_array_append(stream->output, record, length);
    }
}

/* Each new epoch comes here at once, so the records are older than it. */
static void wake_peer(HcaRingLink *end)
{
    StreamLink *stream = stream_of(end);
    HcaStreamMessage state = {
        .epoch = stream->out->epoch,
        .abilities = stream->out->abilities,
        .paused = stream->in->reader_paused,
        .tail = stream->in->tail,
        .absence = stream->in->absence,
    };

    while (stream->copied < stream->out->head) {
        const uint8_t *record = hca_record_at(stream->out, stream->copied);
        uint32_t length =
            hca_record_size(((const HcaRecord *)record)->payload_length);

        queue_message(stream, record, length);
        stream->copied += length;
    }
    if (memcmp(&state, &stream->told, sizeof(state)) != 0) {
        stream->told = state;
        queue_message(stream, NULL, 0);
    }
    stream->out->reader_sleeps = 1;
    stream->in->writer_waits = 1;
    write_output(stream);
}

/* The ring checks the positions, and what is in the record. */
static bool fits(const StreamLink *stream, uint32_t length)
{
    return length % HCA_CACHE_LINE == 0 &&
           length <= hca_record_size(HCA_MAX_BURST) &&
           stream->in->head + length - stream->in->tail <= HCA_RING_BYTES;
}

static void take_messages(StreamLink *stream)
{
    GByteArray *input = stream->input;
    HcaStreamMessage message;
    size_t done = 0;

    while (input->len - done >= sizeof(message)) {
        memcpy(&message, input->data + done, sizeof(message));
        if (!fits(stream, message.length)) {
            broken(&stream->end, "a frame has an impossible length");
            return;
        }
        if (input->len - done < sizeof(message) + message.length) {
            break;
        }
        stream->in->abilities = message.abilities;
        stream->in->epoch = message.epoch;
        stream->out->reader_paused = message.paused;
        stream->out->tail = message.tail;
        stream->out->absence = message.absence;
        memcpy(hca_record_at(stream->in, stream->in->head),
               input->data + done + sizeof(message), message.length);
        stream->in->head += message.length;
        done += sizeof(message) + message.length;
    }
    g_byte_array_remove_range(input, 0, (unsigned)done);
    hca_ring_link_serve(&stream->end);
}

/* Returns what is wrong with the peer's greeting, if anything. */
static const char *check_greeting(const StreamLink *stream,
                                  const HcaGreeting *greeting)
{
    HcaGreetingKind due =
        stream->listens ? HCA_GREETING_ANSWER : HCA_GREETING_OFFER;

    if (memcmp(greeting->magic, HCA_GREETING_MAGIC, sizeof(greeting->magic)) !=
        0) {
        return "it is not the end of a cable";
    }
    if (greeting->version != HCA_CABLE_VERSION) {
        return "it speaks another version; run the same release at both ends";
    }
    if (greeting->kind == HCA_GREETING_TAKEN) {
        return "the cable already has two ends; give each a port of its own";
    }
    if (greeting->kind == HCA_GREETING_KNOCK) {
        return "only it has a secret; give both ends the same one";
    }
    return greeting->kind == due ? NULL : "it spoke out of turn";
}

static void take_greeting(StreamLink *stream)
{
    guint length = MIN(stream->input->len, sizeof(HcaGreeting));
    HcaGreeting greeting = { 0 };
    const char *cause;

    memcpy(&greeting, stream->input->data, length);
    g_byte_array_remove_range(stream->input, 0, length);
    if (!stream->listens) {
        hca_greeting_send(stream->connection, HCA_GREETING_ANSWER,
                          hca_link_migration_history(&stream->end), NULL);
    }
    cause = check_greeting(stream, &greeting);
    if (cause) {
        broken(&stream->end, cause);
        return;
    }
    stream->out = hca_cable_ring_new();
    stream->in = hca_cable_ring_new();
    stream->copied = 0;
    stream->told = (HcaStreamMessage){ 0 };
    if (!hca_link_migration_attach(&stream->end, stream->out, stream->in,
                                   &greeting.history)) {
        hang_up(stream, RETRY_SOON);
    }
}

static void connection_readable(void *opaque)
{
    StreamLink *stream = opaque;
    GByteArray *input = stream->input;
    unsigned kept = input->len;
    ssize_t count;

    g_byte_array_set_size(input, kept + READ_BYTES);
    count = recv(stream->connection, input->data + kept, READ_BYTES, 0);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        hang_up(stream, RETRY_SOON);
        return;
    }
    g_byte_array_set_size(input,
                          stream->leaving ? 0 : kept + (unsigned)MAX(count, 0));
    if (!stream->in && hca_greeting_is_whole(input->data, input->len)) {
        take_greeting(stream);
    }
    if (stream->in) {
        write_output(stream);
        take_messages(stream);
    }
}

/* A thread that polls holds the adapter, so the watch could not run. */
static void fetch(HcaRingLink *end)
{
    if (stream_of(end)->in) {
        connection_readable(stream_of(end));
    }
}

static void await_greeting(StreamLink *stream, int connection)
{
    stream->connection = connection;
    stream->end.machine->watch(stream->end.machine, connection,
                               connection_readable, stream);
    start_timer(stream, stream->timer, HCA_GREETING_TIMEOUT);
}

static void take_caller(StreamLink *stream, int accepted)
{
    /* Our peer may have died, and be back already. */
    if (stream->connection >= 0) {
        connection_readable(stream);
    }
    if (stream->connection >= 0) {
        warn(stream, "refused a third end; give each cable a port of its own",
             "");
        hca_greeting_send(accepted, HCA_GREETING_TAKEN, NULL, NULL);
        close(accepted);
    } else {
        await_greeting(stream, accepted);
        hca_greeting_send(accepted, HCA_GREETING_OFFER,
                          hca_link_migration_history(&stream->end), NULL);
    }
}

static void auth_passed(void *opaque, int connection)
{
    StreamLink *stream = opaque;

    (stream->listens ? take_caller : await_greeting)(stream, connection);
}

/* A listener gives no cause: strangers could vary that, to fill the log. */
static void auth_failed(void *opaque, const char *cause)
{
    StreamLink *stream = opaque;

    if (stream->listens) {
        warn(stream, "turned away a caller that did not prove the secret", "");
    } else if (cause) {
        broken(&stream->end, cause);
    } else {
        hang_up(stream, RETRY_SOON);
    }
}

static const HcaAuthOwner auth_owner = { auth_passed, auth_failed };

static void listener_readable(void *opaque)
{
    StreamLink *stream = opaque;
    int accepted = hca_inet_accept(stream->listener);

    if (accepted >= 0 && stream->auth) {
        hca_auth_await_knock(stream->auth, accepted);
    } else if (accepted >= 0) {
        take_caller(stream, accepted);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        /* It would stay readable, so it rests until the timer expires. */
        warn(stream, "cannot accept a peer: ", g_strerror(errno));
        stream->end.machine->watch(stream->end.machine, stream->listener, NULL,
                                   NULL);
        start_timer(stream, stream->timer, RETRY_LATER);
    }
}

/* A name may have several addresses, of which the peer listens on one. */
static void connect_to_next(StreamLink *stream)
{
    int connection;

    stream->place = stream->place && stream->place->ai_next
                        ? stream->place->ai_next
                        : stream->places;
    connection = hca_inet_connect(stream->place);
    if (connection >= 0 && stream->auth) {
        stream->end.machine->timer_cancel(stream->timer);
        hca_auth_knock(stream->auth, connection);
        return;
    }
    if (connection >= 0) {
        await_greeting(stream, connection);
        return;
    }
    if (errno != ECONNREFUSED) {
        warn(stream, "cannot connect yet: ", g_strerror(errno));
    }
    start_timer(stream, stream->timer, RETRY_SOON);
}

static bool open_listener(StreamLink *stream)
{
    stream->listener = stream->places ? hca_inet_listen(stream->places)
                                      : hca_inet_adopt(stream->inherited);
    /* The peer's knock is then judged before any stranger is let in. */
    if (stream->listener >= 0 && stream->auth) {
        hca_inet_defer_accept(stream->listener);
    }
    return stream->listener >= 0;
}

static void listen_for_peer(StreamLink *stream)
{
    if (stream->listener < 0 && !open_listener(stream)) {
        warn(stream, "cannot listen there yet: ", g_strerror(errno));
        start_timer(stream, stream->timer, RETRY_SOON);
        return;
    }
    stream->end.machine->watch(stream->end.machine, stream->listener,
                               listener_readable, stream);
}

static void seek_peer(void *opaque)
{
    StreamLink *stream = opaque;

    if (stream->connection >= 0 && !stream->in) {
        broken(&stream->end, "it did not answer");
    } else if (stream->end.unplugged) {
        return;
    } else if (stream->listens) {
        listen_for_peer(stream);
    } else if (stream->connection < 0) {
        connect_to_next(stream);
    }
}

/* A connection that is still ending calls seek_peer() when it has. */
static void plug(HcaRingLink *end)
{
    if (!stream_of(end)->leaving) {
        seek_peer(stream_of(end));
    }
}

/* Closing at once could reset the connection before the peer knows why. */
static void unplug(HcaRingLink *end)
{
    StreamLink *stream = stream_of(end);

    close_socket(stream, &stream->listener);
    if (stream->auth) {
        hca_auth_cancel(stream->auth);
    }
    if (stream->in) {
        g_clear_pointer(&stream->out, hca_cable_ring_free);
        g_clear_pointer(&stream->in, hca_cable_ring_free);
        stream->leaving = true;
        write_output(stream);
        start_timer(stream, stream->timer, HCA_GREETING_TIMEOUT);
    } else if (!stream->leaving) {
        disconnect(stream);
    }
}

static void stream_free(HcaRingLink *end)
{
    StreamLink *stream = stream_of(end);

    disconnect(stream);
    close_socket(stream, &stream->listener);
    end->machine->timer_free(stream->timer);
    end->machine->timer_free(stream->write_timer);
    g_byte_array_unref(stream->output);
    g_byte_array_unref(stream->input);
    g_clear_pointer(&stream->auth, hca_auth_free);
    g_clear_pointer(&stream->places, freeaddrinfo);
    g_free(stream->address);
    g_free(stream);
}

static const HcaRingMedium stream_medium = {
    .wake_peer = wake_peer,
    .broken = broken,
    .free = stream_free,
    .fetch = fetch,
    .plug = plug,
    .unplug = unplug,
};

/* The N of fd=N, or -1. */
static int inherited_socket(const char *address)
{
    guint64 number;

    return g_str_has_prefix(address, INHERITED) &&
                   g_ascii_string_to_unsigned(address + strlen(INHERITED), 10,
                                              0, INT_MAX, &number, NULL)
               ? (int)number
               : -1;
}

static StreamLink *stream_new(HcaMachine *machine, const char *name,
                              bool listens, GError **error)
{
    const char *secret = strstr(name, SECRET);
    g_autofree char *address =
        g_strndup(name, secret ? (size_t)(secret - name) : strlen(name));
    int inherited = listens ? inherited_socket(address) : -1;
    struct addrinfo *places =
        inherited < 0 ? hca_inet_resolve(address, listens, error) : NULL;
    StreamLink *stream;

    if (inherited < 0 && !places) {
        return NULL;
    }
    if (listens && !secret && hca_inet_is_public(places, inherited)) {
        g_set_error(
            error, G_FILE_ERROR, G_FILE_ERROR_PERM,
            "cable '%s': any host could join the subnet there; add :secret=FILE at both ends, or listen on 127.0.0.1",
            address);
        g_clear_pointer(&places, freeaddrinfo);
        return NULL;
    }
    stream = g_new(StreamLink, 1);
    *stream = (StreamLink){
        .address = g_steal_pointer(&address),
        .places = places,
        .listens = listens,
        .inherited = inherited,
        .listener = -1,
        .connection = -1,
        .timer = machine->timer_new(machine, HCA_CLOCK_HOST, seek_peer, stream),
        .write_timer =
            machine->timer_new(machine, HCA_CLOCK_HOST, write_output, stream),
        .output = g_byte_array_new(),
        .input = g_byte_array_new(),
    };
    hca_ring_link_init(&stream->end, machine, &stream_medium);
    if (secret &&
        !(stream->auth = hca_auth_new(machine, secret + strlen(SECRET),
                                      &auth_owner, stream, error))) {
        hca_link_free(&stream->end.link);
        return NULL;
    }
    return stream;
}

HcaLink *hca_stream_link_new(HcaMachine *machine, const char *address,
                             bool listens, GError **error)
{
    StreamLink *stream = stream_new(machine, address, listens, error);

    if (!stream) {
        return NULL;
    }
    if (listens && !open_listener(stream)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cable '%s': cannot listen there: %s; name %s",
                    stream->address, g_strerror(errno),
                    stream->places ? "a free port on an address of this host"
                                   : "an inherited TCP socket that listens");
        hca_link_free(&stream->end.link);
        return NULL;
    }
    seek_peer(stream);
    return &stream->end.link;
}

HcaLink *hca_stream_link_prepare(HcaMachine *machine, const char *address,
                                 bool listens, GError **error)
{
    StreamLink *stream = stream_new(machine, address, listens, error);

    if (!stream) {
        return NULL;
    }
    stream->end.paused = stream->end.unplugged = true;
    return &stream->end.link;
}
