/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets one end of a cable be saved, and come back in this process or another,
 * without loss of the link or of a frame.
 *
 * Meanwhile both ends are parked: each works on rings of its own, which nobody
 * reads, and keeps the frames that the other had not taken. When they meet,
 * each says how much it has received, and the other sends the rest again.
 */
#include "link/link_migration.h"

#include "link/backlog.h"

static bool park(HcaRingLink *end)
{
    g_autoptr(GByteArray) backlog = g_byte_array_new();
    HcaPausedPeers absence;

    if (!end->out || end->fault || !hca_backlog_copy(end, backlog) ||
        !hca_backlog_is_sound(backlog->data, backlog->len)) {
        return false;
    }
    hca_link_paused_peers(&end->link, &absence);
    hca_backlog_park(end, backlog->data, backlog->len);
    end->out->absence = absence;
    return true;
}

static void start_waiting(HcaRingLink *end)
{
    end->machine->timer_set(end->migration_timer,
                            hca_now(end->machine) + HCA_LINK_MIGRATION_TIMEOUT);
}

void hca_link_migration_timed_out(void *opaque)
{
    HcaRingLink *end = opaque;

    if (end->parked) {
        hca_ring_link_detach(end);
    }
}

/* One that is saved before it has reached the new rings cannot say so. */
static bool peer_will_return(HcaRingLink *end)
{
    return atomic_load(&end->out->reader_paused) == HCA_READER_LEAVES ||
           (end->peer_epoch && !atomic_load(&end->in->epoch));
}

void hca_link_migration_peer_left(HcaRingLink *end)
{
    if (end->parked) {
        return;
    }
    if (end->out && peer_will_return(end) && park(end)) {
        start_waiting(end);
    } else {
        hca_ring_link_detach(end);
    }
}

const HcaHistory *hca_link_migration_history(HcaRingLink *end)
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

    if (!end->parked || !hca_backlog_is_sound(parked_out->data + skipped,
                                              end->out_head - skipped)) {
        return false;
    }
    hca_backlog_move(end, out, in, parked_out->data + skipped,
                     end->out_head - skipped);
    hca_cable_ring_free(parked_out);
    hca_cable_ring_free(parked_in);
    end->parked = false;
    return true;
}

bool hca_link_migration_attach(HcaRingLink *end, HcaCableRing *out,
                               HcaCableRing *in, const HcaHistory *peer)
{
    if (!continue_each_other(&end->told, peer)) {
        hca_link_migration_timed_out(end);
        end->lineage = (end->told.nonce ^ peer->nonce) | 1;
    } else if (!resume(end, out, in, peer->received)) {
        return false;
    }
    end->machine->timer_cancel(end->migration_timer);
    hca_ring_link_attach(end, out, in);
    return true;
}

void hca_link_migration_plug(HcaRingLink *end)
{
    end->unplugged = false;
    if (end->parked) {
        start_waiting(end);
    }
    end->medium->plug(end);
}

void hca_link_migration_unplug(HcaRingLink *end)
{
    if (!end->unplugged) {
        end->unplugged = true;
        end->machine->timer_cancel(end->migration_timer);
        end->medium->unplug(end);
    }
}

void hca_link_migration_leave(HcaRingLink *end)
{
    if (end->in && !end->parked) {
        atomic_store(&end->in->reader_paused, HCA_READER_LEAVES);
        end->medium->wake_peer(end);
        if (!park(end)) {
            hca_ring_link_detach(end);
        }
    }
    hca_link_migration_unplug(end);
}
