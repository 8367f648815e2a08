/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations that a link may lack, and the saved state of all links. */
#include "link/link.h"

void hca_link_flush_soon(HcaLink *link)
{
    (link->ops->flush_soon ? link->ops->flush_soon : link->ops->flush)(link);
}

void hca_link_set_polled(HcaLink *link, bool polled)
{
    if (link->ops->set_polled) {
        link->ops->set_polled(link, polled);
    } else if (link->inner) {
        hca_link_set_polled(link->inner, polled);
    }
}

void hca_link_announce_paused(HcaLink *link, const HcaPausedPeers *absence)
{
    if (link->ops->announce_paused) {
        link->ops->announce_paused(link, absence);
    } else if (link->inner) {
        hca_link_announce_paused(link->inner, absence);
    }
}

void hca_link_paused_peers(HcaLink *link, HcaPausedPeers *absence)
{
    *absence = (HcaPausedPeers){ 0 };
    if (link->ops->paused_peers) {
        link->ops->paused_peers(link, absence);
    } else if (link->inner) {
        hca_link_paused_peers(link->inner, absence);
    }
}

bool hca_link_address_is_paused(HcaLink *link, uint64_t address_bit)
{
    HcaPausedPeers absence;
    uint64_t bits = 0;

    hca_link_paused_peers(link, &absence);
    for (unsigned hops = 1; hops < HCA_PAUSED_PEER_HOPS; hops++) {
        bits |= absence.addresses[hops];
    }
    return bits & address_bit;
}

void hca_link_save(HcaLink *link, HcaSaver *saver)
{
    if (link->ops->save) {
        link->ops->save(link, saver);
    } else if (link->inner) {
        hca_link_save(link->inner, saver);
    }
}

bool hca_link_load(HcaLink *link, HcaLoader *loader)
{
    if (link->ops->load) {
        return link->ops->load(link, loader);
    }
    return !link->inner || hca_link_load(link->inner, loader);
}

const HcaStateField hca_link_fields[] = {
    HCA_NUMBER("abilities", HcaLink, abilities),
    HCA_NUMBER("peer_abilities", HcaLink, peer_abilities),
    HCA_REBUILT(HcaLink, ops, owner, opaque, inner, paused_peers_changed,
                watcher, shortcut_news, companion, free_companion),
    { 0 },
};

static const HcaStateField trail_fields[] = {
    HCA_NUMBER("sender", HcaTrail, sender),
    HCA_NUMBER("receiver", HcaTrail, receiver),
    HCA_BY_HOOK(HcaTrail, hops, flow_control, shortcut),
    HCA_REBUILT(HcaTrail, serial),
    { 0 },
};

static const HcaStateField frame_fields[] = {
    HCA_NUMBER("payload_length", HcaFrame, payload_length),
    HCA_NUMBER("burst_mtu", HcaFrame, burst_mtu),
    HCA_UP_TO("header_length", HcaFrame, header_length, HCA_MAX_HEADER),
    HCA_BY_HOOK(HcaFrame, header, payload),
    HCA_INCLUDE(HcaFrame, trail, trail_fields),
    { 0 },
};

void hca_save_frame(HcaSaver *saver, const HcaFrame *frame)
{
    HcaFrame copy = *frame;

    hca_save_fields(saver, frame_fields, &copy);
    hca_save_array(saver, "header", frame->header, frame->header_length, 1);
    hca_save_array(saver, "payload", frame->payload, frame->payload_length, 1);
}

bool hca_load_frame(HcaLoader *loader, HcaFrame *frame, uint8_t *payload,
                    uint32_t room)
{
    *frame = (HcaFrame){ .payload = payload };
    return hca_load_fields(loader, frame_fields, frame) &&
           hca_load_check(loader, frame->payload_length <= room,
                          "the frame is too long") &&
           hca_load_array(loader, "header", frame->header, frame->header_length,
                          1) &&
           hca_load_array(loader, "payload", payload, frame->payload_length, 1);
}
