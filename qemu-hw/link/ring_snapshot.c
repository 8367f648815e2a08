/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saves and loads a cable's end, with the frames in its rings. */
#include "link/ring_snapshot.h"

#include "link/backlog.h"
#include "link/link_migration.h"

static bool is_local(const HcaRingLink *end)
{
    return end->medium->far_end;
}

static void save_frames(HcaSaver *saver, void *owner)
{
    g_autoptr(GByteArray) backlog = g_byte_array_new();
    HcaRingLink *end = owner;

    if (end->out) {
        hca_backlog_copy(end, backlog);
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
        !hca_backlog_is_sound(backlog, length)) {
        return false;
    }
    end->mark_base = mark - length;
    if (is_local(end)) {
        end->out_head = length;
        hca_backlog_move(end, end->out, end->in, backlog, length);
    } else if (end->lineage) {
        end->out_head = length;
        hca_backlog_park(end, backlog, length);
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

static const HcaStateField fields[] = {
    HCA_RECORD("link", HcaRingLink, link, hca_link_fields),
    HCA_NUMBER("lineage", HcaRingLink, lineage),
    HCA_TIME("out_base", HcaRingLink, out_base),
    HCA_TIME("in_base", HcaRingLink, in_base),
    HCA_CUSTOM("out", HcaRingLink, out, save_frames, load_frames),
    HCA_BY_HOOK(HcaRingLink, out_head, mark_base),
    HCA_TIME("lost_mark", HcaRingLink, lost_mark),
    HCA_NUMBER("epoch", HcaRingLink, epoch),
    HCA_CUSTOM("peer_epoch", HcaRingLink, peer_epoch, save_peer_epoch,
               load_peer_epoch),
    HCA_NUMBER("carrier", HcaRingLink, carrier),
    HCA_NUMBER("interrupted", HcaRingLink, interrupted),
    HCA_NUMBER("refused", HcaRingLink, refused),
    HCA_REBUILT(HcaRingLink, machine, medium, task, in, out_tail, in_tail,
                fault, paused, held, polled, reserved, unflushed, sink,
                last_warning, absence, paused_peers, parked, unplugged,
                migration_timer, told),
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
        hca_save_fields(saver, fields, far_end_of(owner));
    }
}

static bool load_far_end(HcaLoader *loader, void *owner)
{
    return !far_end_of(owner) ||
           hca_load_fields(loader, fields, far_end_of(owner));
}

static const HcaStateField both_ends_fields[] = {
    HCA_ALSO(fields),
    HCA_COMPUTED_RECORD("far_end", save_far_end, load_far_end),
    { 0 },
};

void hca_ring_link_save(HcaLink *link, HcaSaver *saver)
{
    HcaRingLink *end = HCA_CONTAINER(link, HcaRingLink, link);

    if (!is_local(end)) {
        hca_link_migration_leave(end);
    }
    hca_save_number(saver, "is_cable", !is_local(end));
    hca_save_fields(saver, both_ends_fields, end);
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
    hca_load_fields(loader, both_ends_fields, end);
    hca_ring_link_attach(end, end->out, end->in);
    hca_ring_link_attach(far_end, far_end->out, far_end->in);
}

bool hca_ring_link_load(HcaLink *link, HcaLoader *loader)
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
        hca_link_migration_unplug(end);
        hca_load_fields(loader, both_ends_fields, end);
    }
    return hca_load_ok(loader);
}
