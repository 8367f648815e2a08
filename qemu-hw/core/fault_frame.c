/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/fault_frame.h"

#include "mad/mad.h"

#define LINK_VERSION_BIT 1

void hca_frame_view(HcaFrameView *view, const HcaFrame *frame, bool ethernet)
{
    view->frame = frame;
    view->ethernet = ethernet;
    view->has_packet = !ethernet && hca_packet_parse(&view->packet, frame);
    view->count = view->has_packet ? hca_packet_count(&view->packet) : 1;
}

static uint32_t packet_name(const HcaPacket *packet)
{
    unsigned kind = packet->syndrome & HCA_AETH_KIND;

    if (packet->opcode.operation != HCA_OP_ACK || kind == HCA_AETH_ACK) {
        return packet->opcode.operation;
    }
    return kind == HCA_AETH_RNR ? HCA_PACKET_RNR_NAK : HCA_PACKET_NAK;
}

static void add_management(const HcaPacket *packet, HcaTraits *traits)
{
    const uint8_t *mad = packet->payload;

    if (packet->opcode.transport == HCA_TRANSPORT_UD &&
        packet->length == HCA_MAD_BYTES &&
        (packet->dest_qpn <= 1 || packet->source_qpn <= 1)) {
        hca_trait_set(traits, HCA_TRAIT_CLASS,
                      hca_mad_is_smp(mad) ? HCA_CLASS_SUBNET
                                          : mad[HCA_MAD_CLASS]);
        hca_trait_set(traits, HCA_TRAIT_ATTRIBUTE,
                      hca_get16(mad + HCA_MAD_ATTRIBUTE));
    }
}

void hca_frame_traits(const HcaFrameView *view, uint32_t index,
                      HcaTraits *traits)
{
    HcaPacket packet;

    if (!view->has_packet) {
        hca_trait_set(traits, HCA_TRAIT_PROTOCOL, HCA_PROTOCOL_OTHER);
        return;
    }
    hca_packet_slice(&view->packet, index, 1, &packet);
    hca_trait_set(traits, HCA_TRAIT_PROTOCOL, HCA_PROTOCOL_RDMA);
    hca_trait_set(traits, HCA_TRAIT_OPCODE, packet_name(&packet));
    hca_trait_set(traits, HCA_TRAIT_BTH_OPCODE,
                  hca_opcode_encode(&packet.opcode));
    add_management(&packet, traits);
}

void hca_frame_cut(const HcaFrameView *view, uint32_t first, uint32_t count,
                   HcaFrame *piece)
{
    HcaPacket slice;

    if (count == view->count) {
        *piece = *view->frame;
    } else {
        hca_packet_slice(&view->packet, first, count, &slice);
        hca_packet_build(&slice, piece);
    }
}

/* Cables carry no CRCs, so the damage goes where the parser must see it. */
void hca_frame_spoil(HcaFrame *frame, bool ethernet, uint64_t dice)
{
    frame->header[0] |= LINK_VERSION_BIT;
}

void hca_frame_falsify(HcaFrame *frame, bool ethernet, uint64_t dice)
{
    uint8_t *payload = (uint8_t *)frame->payload;

    if (frame->payload_length) {
        payload[dice / 8 % frame->payload_length] ^= 1U << dice % 8;
    }
}
