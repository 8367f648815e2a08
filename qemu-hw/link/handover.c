/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets one end of a cable be saved, and come back in this process or another,
 * without loss of the link or of a frame.
 *
 * Meanwhile both ends are parked: each works on rings of its own, which nobody
 * reads, and keeps the frames that the other had not taken. When they meet,
 * each says how much it has received, and the other sends the rest again.
 */
#include "link/handover.h"

#include <string.h>

/* Appends the frames that the peer has yet to take. False if it spoilt them. */
static bool copy_backlog(HcaRingLink *end, GByteArray *backlog)
{
    uint64_t position = atomic_load(&end->out->tail);

    if (position < end->out_tail || position > end->out_head) {
        return false;
    }
    while (position < end->out_head) {
        const uint8_t *record = hca_record_at(end->out, position);
        uint32_t length = ((const volatile HcaRecord *)record)->payload_length;

        if (length > HCA_MAX_BURST) {
            return false;
        }
        g_byte_array_append(backlog, record, hca_record_size(length));
        position += hca_record_size(length);
    }
    return position == end->out_head;
}

static bool are_records(const uint8_t *bytes, size_t length)
{
    HcaRecord record;

    while (length >= sizeof(record)) {
        memcpy(&record, bytes, sizeof(record));
        if (record.payload_length > HCA_MAX_BURST ||
            record.header_length > HCA_MAX_HEADER ||
            hca_record_size(record.payload_length) > length) {
            return false;
        }
        bytes += hca_record_size(record.payload_length);
        length -= hca_record_size(record.payload_length);
    }
    return !length;
}

/* Moves to empty rings, taking along the last `length` bytes that were sent. */
static void move_to(HcaRingLink *end, HcaCableRing *out, HcaCableRing *in,
                    const uint8_t *backlog, size_t length)
{
    if (length) {
        memcpy(out->data, backlog, length);
    }
    atomic_store(&out->head, length);
    end->mark_base += end->out_head - length;
    end->out_base += end->out_head - length;
    end->in_base += end->in_tail;
    end->out_head = length;
    end->out_tail = end->in_tail = 0;
    end->out = out;
    end->in = in;
    end->reserved = end->unflushed = false;
}

static void park_with(HcaRingLink *end, const uint8_t *backlog, size_t length)
{
    move_to(end, hca_cable_ring_new(), hca_cable_ring_new(), backlog, length);
    end->out->reader_paused = HCA_READER_LEAVES;
    end->parked = true;
}

static bool park(HcaRingLink *end)
{
    g_autoptr(GByteArray) backlog = g_byte_array_new();
    HcaAbsence absence;

    if (!end->out || end->fault || !copy_backlog(end, backlog) ||
        !are_records(backlog->data, backlog->len)) {
        return false;
    }
    hca_link_peer_absence(&end->link, &absence);
    park_with(end, backlog->data, backlog->len);
    end->out->absence = absence;
    return true;
}

static void start_waiting(HcaRingLink *end)
{
    end->machine->timer_set(end->patience,
                            hca_now(end->machine) + HCA_HANDOVER_PATIENCE);
}

void hca_handover_give_up(void *opaque)
{
    HcaRingLink *end = opaque;

    if (end->parked) {
        hca_ring_link_detach(end);
    }
}

void hca_handover_peer_left(HcaRingLink *end)
{
    if (end->parked) {
        return;
    }
    if (end->out &&
        atomic_load(&end->out->reader_paused) == HCA_READER_LEAVES &&
        park(end)) {
        start_waiting(end);
    } else {
        hca_ring_link_detach(end);
    }
}

const HcaHistory *hca_handover_tell(HcaRingLink *end)
{
    end->told = (HcaHistory){
        .nonce = (uint64_t)g_random_int() << 32 | g_random_int(),
        .lineage = end->parked ? end->lineage : 0,
        .received = end->in_base,
        .kept_from = end->out_base,
        .sent = end->out_base + end->out_head,
    };
    return &end->told;
}

static bool can_serve(const HcaHistory *sender, const HcaHistory *receiver)
{
    return sender->kept_from <= receiver->received &&
           receiver->received <= sender->sent;
}

/* Both ends come to the same answer. */
static bool continue_each_other(const HcaHistory *own, const HcaHistory *peer)
{
    return own->lineage && own->lineage == peer->lineage &&
           can_serve(own, peer) && can_serve(peer, own);
}

static bool resume(HcaRingLink *end, HcaCableRing *out, HcaCableRing *in,
                   uint64_t received)
{
    uint64_t skipped = received - end->out_base;
    HcaCableRing *parked_out = end->out;
    HcaCableRing *parked_in = end->in;

    if (!end->parked ||
        !are_records(parked_out->data + skipped, end->out_head - skipped)) {
        return false;
    }
    move_to(end, out, in, parked_out->data + skipped, end->out_head - skipped);
    hca_cable_ring_free(parked_out);
    hca_cable_ring_free(parked_in);
    end->parked = false;
    return true;
}

bool hca_handover_meet(HcaRingLink *end, HcaCableRing *out, HcaCableRing *in,
                       const HcaHistory *peer)
{
    if (!continue_each_other(&end->told, peer)) {
        hca_handover_give_up(end);
        end->lineage = (end->told.nonce ^ peer->nonce) | 1;
    } else if (!resume(end, out, in, peer->received)) {
        return false;
    }
    end->machine->timer_cancel(end->patience);
    hca_ring_link_attach(end, out, in);
    return true;
}

void hca_handover_plug(HcaRingLink *end)
{
    end->unplugged = false;
    if (end->parked) {
        start_waiting(end);
    }
    end->medium->plug(end);
}

static void unplug(HcaRingLink *end)
{
    if (!end->unplugged) {
        end->unplugged = true;
        end->machine->timer_cancel(end->patience);
        end->medium->unplug(end);
    }
}

static bool is_local(const HcaRingLink *end)
{
    return end->medium->far_end;
}

static void leave(HcaRingLink *end)
{
    if (end->in && !end->parked) {
        atomic_store(&end->in->reader_paused, HCA_READER_LEAVES);
        end->medium->wake_peer(end);
        if (!park(end)) {
            hca_ring_link_detach(end);
        }
    }
    unplug(end);
}

static void save_frames(HcaSaver *saver, void *owner)
{
    g_autoptr(GByteArray) backlog = g_byte_array_new();
    HcaRingLink *end = owner;

    if (end->out) {
        copy_backlog(end, backlog);
    }
    hca_save_number(saver, "mark", hca_link_mark(&end->link));
    hca_save_number(saver, "length", backlog->len);
    hca_save_array(saver, "records", backlog->data, backlog->len, 1);
}

static bool load_frames(HcaLoader *loader, void *owner)
{
    HcaRingLink *end = owner;
    uint64_t mark = hca_load_number(loader, "mark", HCA_MAX_TIME);
    size_t length =
        hca_load_number(loader, "length", MIN(mark, HCA_RING_BYTES));
    g_autofree uint8_t *backlog = g_malloc0(length);

    if (!hca_load_array(loader, "records", backlog, length, 1) ||
        !are_records(backlog, length)) {
        return false;
    }
    end->mark_base = mark - length;
    if (is_local(end)) {
        end->out_head = length;
        move_to(end, end->out, end->in, backlog, length);
    } else if (end->lineage) {
        end->out_head = length;
        park_with(end, backlog, length);
    }
    return end->out || !length;
}

static bool load_peer_epoch(HcaLoader *loader, void *owner)
{
    HcaRingLink *end = owner;

    end->peer_epoch =
        (uint32_t)hca_load_number(loader, "epoch", end->out ? UINT32_MAX : 0);
    return true;
}

static void save_peer_epoch(HcaSaver *saver, void *owner)
{
    hca_save_number(saver, "epoch", ((HcaRingLink *)owner)->peer_epoch);
}

static const HcaRow rows[] = {
    HCA_RECORD(HcaRingLink, link, hca_link_rows),
    HCA_NUMBER(HcaRingLink, lineage),
    HCA_TIME(HcaRingLink, out_base),
    HCA_TIME(HcaRingLink, in_base),
    HCA_CUSTOM(HcaRingLink, out, save_frames, load_frames),
    HCA_BY_HOOK(HcaRingLink, out_head, mark_base),
    HCA_TIME(HcaRingLink, lost_mark),
    HCA_NUMBER(HcaRingLink, epoch),
    HCA_CUSTOM(HcaRingLink, peer_epoch, save_peer_epoch, load_peer_epoch),
    HCA_NUMBER(HcaRingLink, carrier),
    HCA_NUMBER(HcaRingLink, interrupted),
    HCA_NUMBER(HcaRingLink, refused),
    HCA_REBUILT(HcaRingLink, machine, medium, task, in, out_tail, in_tail,
                fault, paused, held, attended, reserved, unflushed, sink,
                last_warning, absence, peer_absence, parked, unplugged,
                patience, told),
    { 0 },
};

/* Of a cable within this process, unless it is a loopback. */
static HcaRingLink *far_end_of(HcaRingLink *end)
{
    HcaRingLink *far_end = is_local(end) ? end->medium->far_end(end) : NULL;

    return far_end == end ? NULL : far_end;
}

static void save_far_end(HcaSaver *saver, void *owner)
{
    if (far_end_of(owner)) {
        hca_save_rows(saver, rows, far_end_of(owner));
    }
}

static bool load_far_end(HcaLoader *loader, void *owner)
{
    return !far_end_of(owner) || hca_load_rows(loader, rows, far_end_of(owner));
}

static const HcaRow both_ends_rows[] = {
    HCA_ALSO(rows),
    HCA_NAMED_CUSTOM("far_end", save_far_end, load_far_end),
    { 0 },
};

void hca_handover_save(HcaLink *link, HcaSaver *saver)
{
    HcaRingLink *end = HCA_CONTAINER(link, HcaRingLink, link);

    if (!is_local(end)) {
        leave(end);
    }
    hca_save_number(saver, "is_cable", !is_local(end));
    hca_save_rows(saver, both_ends_rows, end);
}

static void rewind_local(HcaRingLink *end)
{
    end->in_tail = end->out_tail = end->out_head = 0;
    end->in->tail = end->out->head = 0;
}

static void load_local(HcaRingLink *end, HcaLoader *loader)
{
    HcaRingLink *far_end = far_end_of(end) ? far_end_of(end) : end;

    rewind_local(end);
    rewind_local(far_end);
    hca_load_rows(loader, both_ends_rows, end);
    hca_ring_link_attach(end, end->out, end->in);
    hca_ring_link_attach(far_end, far_end->out, far_end->in);
}

bool hca_handover_load(HcaLink *link, HcaLoader *loader)
{
    HcaRingLink *end = HCA_CONTAINER(link, HcaRingLink, link);

    if (hca_load_number(loader, "is_cable", 1) == is_local(end)) {
        return hca_load_refuse(loader,
                               "a port was saved %s a cable, and is %s one "
                               "here: give both adapters the same cables",
                               is_local(end) ? "with" : "without",
                               is_local(end) ? "without" : "with");
    }
    if (is_local(end)) {
        load_local(end, loader);
    } else {
        hca_ring_link_detach(end);
        unplug(end);
        hca_load_rows(loader, both_ends_rows, end);
    }
    return hca_load_ok(loader);
}
