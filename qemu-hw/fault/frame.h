/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames as packet faults see them: what is in one, and how to harm it. */
#ifndef HCA_FAULT_FRAME_H
#define HCA_FAULT_FRAME_H

#include "fault/fault.h"

/* An HcaOperation, or one of these, which are acknowledgements on the wire. */
typedef enum HcaPacketName {
    HCA_PACKET_NAK = 0x100,
    HCA_PACKET_RNR_NAK,
} HcaPacketName;

typedef enum HcaProtocol {
    HCA_PROTOCOL_RDMA, /* InfiniBand or RoCE */
    HCA_PROTOCOL_ARP,
    HCA_PROTOCOL_ICMP, /* of either IP version */
    HCA_PROTOCOL_TCP,
    HCA_PROTOCOL_UDP,
    HCA_PROTOCOL_OTHER,
} HcaProtocol;

typedef struct HcaFrameView {
    const HcaFrame *frame;
    bool ethernet;
    bool has_packet;
    HcaPacket packet;
    uint32_t count; /* of the packets that the frame stands for */
} HcaFrameView;

typedef struct HcaFrameCopy {
    HcaFrame frame;
    int64_t due;
    uint8_t payload[];
} HcaFrameCopy;

void hca_frame_view(HcaFrameView *view, const HcaFrame *frame, bool ethernet);
/* Adds what the frame itself tells of its packet number `index`. */
void hca_frame_traits(const HcaFrameView *view, uint32_t index,
                      HcaTraits *traits);
/* Some of its packets. The payload stays where it is. */
void hca_frame_cut(const HcaFrameView *view, uint32_t first, uint32_t count,
                   HcaFrame *piece);

HcaFrameCopy *hca_frame_copy(const HcaFrame *frame);
/*
 * Both copy a single packet. The first adds damage that its receiver notices,
 * as by a CRC; the second damage that only the application can find.
 */
HcaFrameCopy *hca_frame_corrupt(const HcaFrameView *view, uint64_t dice);
HcaFrameCopy *hca_frame_corrupt_silently(const HcaFrameView *view,
                                         uint64_t dice);

static inline size_t hca_frame_copy_size(const HcaFrame *frame)
{
    return sizeof(HcaFrameCopy) + frame->payload_length;
}

#endif
