/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends and receives frames through a pair of rings, and trains the link. */
#include "link/ring.h"

#include "link/link_migration.h"
#include "link/ring_snapshot.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

HcaCableRing *hca_cable_ring_new(void)
{
    /* Aligned, zeroed, and costing no memory until it is used. */
    HcaCableRing *ring =
        mmap(NULL, sizeof(HcaCableRing), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (ring == MAP_FAILED) {
        g_error("cannot allocate a cable: %s", g_strerror(errno));
    }
    return ring;
}

void hca_cable_ring_free(HcaCableRing *ring)
{
    munmap(ring, sizeof(HcaCableRing));
}

static HcaRingLink *end_of(HcaLink *link)
{
    return HCA_CONTAINER(link, HcaRingLink, link);
}

static bool is_trained(const HcaRingLink *end)
{
    return end->epoch & end->peer_epoch & 1;
}

static uint32_t session(const HcaRingLink *end)
{
    return end->epoch + end->peer_epoch;
}

static bool is_usable(const HcaRingLink *end)
{
    return end->in && !end->fault;
}

static void wake_peer(HcaRingLink *end)
{
    if (!end->parked) {
        end->medium->wake_peer(end);
    }
}

static void wake_if_asked(HcaRingLink *end, _Atomic uint32_t *request)
{
    if (hca_wakeup_take(request)) {
        wake_peer(end);
    }
}

static uint64_t link_mark(HcaLink *link)
{
    return end_of(link)->mark_base + end_of(link)->out_head;
}

static void lose_peer(HcaRingLink *end)
{
    end->peer_epoch = 0;
    end->interrupted = end->carrier;
    end->lost_mark = link_mark(&end->link);
    hca_ring_link_serve_soon(end);
}

/* The owner may hold pointers into the rings, so they are let go of later. */
static void fail(HcaRingLink *end, const char *cause)
{
    end->fault = cause;
    lose_peer(end);
}

/* A peer that has yet to write to new rings is as it was. */
static bool peer_has_published(HcaRingLink *end)
{
    return is_usable(end) && HCA_ACQUIRE(end->in->epoch);
}

static void read_peer_epoch(HcaRingLink *end)
{
    if (peer_has_published(end)) {
        end->peer_epoch = HCA_ACQUIRE(end->in->epoch);
        end->link.peer_abilities = HCA_ACQUIRE(end->in->abilities);
    }
}

static bool peer_epoch_moved(HcaRingLink *end)
{
    return peer_has_published(end) &&
           HCA_ACQUIRE(end->in->epoch) != end->peer_epoch;
}

static void train(HcaRingLink *end)
{
    HcaLink *link = &end->link;

    if (peer_epoch_moved(end)) {
        end->interrupted = end->carrier;
        end->lost_mark = link_mark(link);
        read_peer_epoch(end);
    }
    if (end->interrupted) {
        end->interrupted = false;
        end->carrier = false;
        link->owner->carrier(link->opaque, false);
    }
    if (!end->carrier && is_trained(end)) {
        end->carrier = true;
        link->owner->carrier(link->opaque, true);
    }
}

static void publish_epoch(HcaRingLink *end)
{
    HCA_RELEASE(end->out->abilities, end->link.abilities);
    HCA_RELEASE(end->out->takes_shortcuts, end->link.shortcut_news != NULL);
    HCA_RELEASE(end->out->epoch, end->epoch);
    wake_peer(end);
}

/* Bytes that the peer has yet to take. */
static uint64_t read_backlog(HcaRingLink *end)
{
    uint64_t tail = HCA_ACQUIRE(end->out->tail);

    if (tail < end->out_tail || tail > end->out_head) {
        fail(end, "its read position is impossible");
    } else {
        end->out_tail = tail;
    }
    return end->out_head - end->out_tail;
}

static bool has_drained(HcaRingLink *end)
{
    if (!is_trained(end)) {
        return true;
    }
    if (!end->polled) {
        hca_wakeup_request(&end->out->writer_waits);
    }
    return read_backlog(end) <= HCA_LOW_WATER;
}

static void link_flush(HcaLink *link)
{
    HcaRingLink *end = end_of(link);

    if (end->unflushed) {
        end->unflushed = false;
        wake_if_asked(end, &end->out->reader_sleeps);
    }
}

static bool has_room(HcaRingLink *end, uint32_t length, bool urgent)
{
    uint64_t limit = hca_backlog_limit(length, urgent);

    return end->out_head - end->out_tail <= limit || read_backlog(end) <= limit;
}

static uint8_t *link_reserve(HcaLink *link, uint32_t length, bool urgent)
{
    HcaRingLink *end = end_of(link);

    g_assert(length <= HCA_MAX_BURST);
    end->reserved = is_trained(end) && has_room(end, length, urgent);
    if (end->reserved) {
        return hca_payload_at(end->out, end->out_head);
    }
    if (!is_trained(end)) {
        if (!end->sink) {
            end->sink = g_malloc(HCA_MAX_BURST);
        }
        return end->sink;
    }
    link_flush(link);
    end->refused = true;
    if (!end->polled && has_drained(end)) {
        hca_ring_link_serve_soon(end);
    }
    return NULL;
}

static void link_commit(HcaLink *link, const HcaFrame *frame)
{
    HcaRingLink *end = end_of(link);

    if (!end->reserved) {
        return;
    }
    hca_record_write(end->out, end->out_head, frame, session(end));
    end->out_head += hca_record_size(frame->payload_length);
    HCA_RELEASE(end->out->head, end->out_head);
    end->reserved = false;
    end->unflushed = true;
}

static bool belongs_to_carrier(const HcaRingLink *end, uint32_t sent_in)
{
    return end->carrier && !end->interrupted && sent_in == session(end);
}

static bool deliver(HcaRingLink *end, const HcaFrame *frame, uint32_t sent_in)
{
    if (!belongs_to_carrier(end, sent_in)) {
        train(end);
        if (!belongs_to_carrier(end, sent_in)) {
            return false;
        }
    }
    end->link.owner->receive(end->link.opaque, frame);
    return true;
}

static void receive_batch(HcaRingLink *end)
{
    uint64_t head = HCA_ACQUIRE(end->in->head);
    uint64_t stop = MIN(head, end->in_tail + HCA_BATCH_BYTES);
    bool delivered = false;

    if (head == end->in_tail) {
        return;
    }
    if (head - end->in_tail > HCA_RING_BYTES) {
        fail(end, "its write position is impossible");
        return;
    }
    hca_wakeup_cancel(&end->in->reader_sleeps);
    for (unsigned i = 0; i < HCA_BATCH_RECORDS && end->in_tail < stop &&
                         !end->paused && !end->held;
         i++) {
        uint32_t sent_in;
        HcaFrame frame;

        if (!hca_record_read(end->in, end->in_tail, head, &frame, &sent_in)) {
            fail(end, "a frame has an impossible length");
            break;
        }
        delivered |= deliver(end, &frame, sent_in);
        end->in_tail += hca_record_size(frame.payload_length);
        HCA_RELEASE(end->in->tail, end->in_tail);
    }
    if (delivered) {
        end->link.owner->received(end->link.opaque);
    }
    if (HCA_ACQUIRE(end->in->head) - end->in_tail <= HCA_LOW_WATER) {
        wake_if_asked(end, &end->in->writer_waits);
    }
}

static bool has_input(HcaRingLink *end)
{
    return is_usable(end) && !end->held &&
           HCA_ACQUIRE(end->in->head) != end->in_tail;
}

static void sleep_or_continue(HcaRingLink *end)
{
    if (!has_input(end)) {
        hca_wakeup_request(&end->in->reader_sleeps);
    }
    if (has_input(end)) {
        HCA_RELEASE(end->in->reader_sleeps, 0);
        hca_ring_link_serve_soon(end);
    }
}

static void link_paused_peers(HcaLink *link, HcaPausedPeers *absence)
{
    HcaRingLink *end = end_of(link);

    if (is_usable(end)) {
        *absence = end->out->absence;
    }
}

static void watch_paused_peers(HcaRingLink *end)
{
    HcaPausedPeers absence;

    hca_link_paused_peers(&end->link, &absence);
    if (memcmp(&absence, &end->paused_peers, sizeof(absence)) != 0) {
        end->paused_peers = absence;
        end->link.paused_peers_changed(end->link.watcher);
    }
}

void hca_ring_link_serve(HcaRingLink *end)
{
    const char *fault = end->fault;

    if (fault) {
        hca_ring_link_detach(end);
        end->medium->broken(end, fault);
    }
    if (end->link.paused_peers_changed) {
        watch_paused_peers(end);
    }
    if (end->in && !end->paused) {
        receive_batch(end);
    }
    if (end->paused) {
        return;
    }
    /* A peer's last frames come before the news that it has gone. */
    if (peer_epoch_moved(end) ? !has_input(end)
                              : end->interrupted || !end->carrier) {
        train(end);
    }
    if (end->refused && has_drained(end)) {
        end->refused = false;
        if (end->out) {
            hca_wakeup_cancel(&end->out->writer_waits);
        }
        end->link.owner->writable(end->link.opaque);
    }
    link_flush(&end->link);
    if (end->in && !end->polled) {
        sleep_or_continue(end);
    }
}

void hca_ring_link_serve_soon(HcaRingLink *end)
{
    end->machine->task_schedule(end->task);
}

static void serve_task(void *opaque)
{
    hca_ring_link_serve(opaque);
}

static void link_flush_soon(HcaLink *link)
{
    hca_ring_link_serve_soon(end_of(link));
}

static void link_poll(HcaLink *link)
{
    HcaRingLink *end = end_of(link);

    if (has_input(end) || (end->polled && end->refused)) {
        hca_ring_link_serve(end);
    }
    if (end->polled && end->medium->fetch && !has_input(end)) {
        end->medium->fetch(end);
    }
}

static void link_set_polled(HcaLink *link, bool polled)
{
    HcaRingLink *end = end_of(link);

    end->polled = polled;
    if (!is_usable(end) || end->paused) {
        return;
    }
    if (polled) {
        hca_wakeup_cancel(&end->in->reader_sleeps);
        return;
    }
    if (end->refused && has_drained(end)) {
        hca_ring_link_serve_soon(end);
    }
    sleep_or_continue(end);
}

static void link_set_enabled(HcaLink *link, bool enabled)
{
    HcaRingLink *end = end_of(link);

    if (enabled == (end->epoch & 1)) {
        return;
    }
    end->epoch++;
    end->carrier = false;
    end->interrupted = false;
    end->lost_mark = link_mark(link);
    if (end->out) {
        publish_epoch(end);
    }
    read_peer_epoch(end);
    hca_ring_link_serve_soon(end);
}

static void link_set_paused(HcaLink *link, bool paused)
{
    HcaRingLink *end = end_of(link);

    end->paused = paused;
    if (end->in) {
        HCA_RELEASE(end->in->reader_paused, paused);
        wake_peer(end);
    }
    if (!paused) {
        hca_ring_link_serve_soon(end);
    }
    if (!paused && end->unplugged) {
        hca_link_migration_plug(end);
    }
}

static void link_announce_paused(HcaLink *link, const HcaPausedPeers *absence)
{
    HcaRingLink *end = end_of(link);
    bool is_news = memcmp(absence, &end->absence, sizeof(*absence)) != 0;

    end->absence = *absence;
    if (end->in && is_news) {
        end->in->absence = *absence;
        wake_peer(end);
    }
}

static void link_set_held(HcaLink *link, bool held)
{
    HcaRingLink *end = end_of(link);

    end->held = held;
    if (!held) {
        hca_ring_link_serve_soon(end);
    }
}

static bool link_peer_is_paused(HcaLink *link)
{
    HcaRingLink *end = end_of(link);

    return is_trained(end) && HCA_ACQUIRE(end->out->reader_paused);
}

static bool link_delivered(HcaLink *link, uint64_t mark)
{
    HcaRingLink *end = end_of(link);

    return mark <= end->lost_mark || !is_trained(end) ||
           mark <= link_mark(link) - read_backlog(end);
}

static bool link_takes_shortcuts(HcaLink *link)
{
    HcaRingLink *end = end_of(link);

    return end->medium->tell_of_shortcut && is_trained(end) &&
           HCA_ACQUIRE(end->in->takes_shortcuts) && !link_peer_is_paused(link);
}

static bool link_tell_of_shortcut(HcaLink *link, const HcaShortcutTerms *terms,
                                  const int *fds)
{
    HcaRingLink *end = end_of(link);

    return end->medium->tell_of_shortcut &&
           end->medium->tell_of_shortcut(end, terms, fds);
}

static void leave_parking(HcaRingLink *end)
{
    if (end->parked) {
        end->parked = false;
        hca_cable_ring_free(end->out);
        hca_cable_ring_free(end->in);
    }
}

static void link_free(HcaLink *link)
{
    HcaRingLink *end = end_of(link);

    leave_parking(end);
    end->machine->timer_free(end->migration_timer);
    end->machine->task_free(end->task);
    g_free(end->sink);
    g_free(end->last_warning);
    end->medium->free(end);
}

static const HcaLinkOps ring_ops = {
    .set_enabled = link_set_enabled,
    .set_paused = link_set_paused,
    .set_held = link_set_held,
    .peer_is_paused = link_peer_is_paused,
    .reserve = link_reserve,
    .commit = link_commit,
    .flush = link_flush,
    .poll = link_poll,
    .mark = link_mark,
    .delivered = link_delivered,
    .free = link_free,
    .flush_soon = link_flush_soon,
    .set_polled = link_set_polled,
    .announce_paused = link_announce_paused,
    .paused_peers = link_paused_peers,
    .takes_shortcuts = link_takes_shortcuts,
    .tell_of_shortcut = link_tell_of_shortcut,
    .save = hca_ring_link_save,
    .load = hca_ring_link_load,
};

void hca_ring_link_init(HcaRingLink *end, HcaMachine *machine,
                        const HcaRingMedium *medium)
{
    end->link.ops = &ring_ops;
    end->machine = machine;
    end->medium = medium;
    end->task = machine->task_new(machine, serve_task, end);
    end->migration_timer = machine->timer_new(
        machine, HCA_CLOCK_VIRTUAL, hca_link_migration_timed_out, end);
}

void hca_ring_link_warn(HcaRingLink *end, char *line)
{
    if (g_strcmp0(line, end->last_warning) != 0) {
        hca_log(end->machine, HCA_LOG_WARNING, "%s", line);
    }
    g_free(end->last_warning);
    end->last_warning = line;
}

void hca_ring_link_attach(HcaRingLink *end, HcaCableRing *out, HcaCableRing *in)
{
    g_clear_pointer(&end->last_warning, g_free);
    end->out = out;
    end->in = in;
    in->absence = end->absence;
    HCA_RELEASE(in->reader_paused, end->paused);
    publish_epoch(end);
    hca_ring_link_serve_soon(end);
}

void hca_ring_link_detach(HcaRingLink *end)
{
    lose_peer(end);
    end->mark_base += end->out_head;
    leave_parking(end);
    end->lineage = end->out_base = end->in_base = 0;
    end->out = end->in = NULL;
    end->out_head = end->out_tail = end->in_tail = 0;
    end->reserved = end->unflushed = false;
    end->fault = NULL;
}
