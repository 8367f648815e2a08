/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses and builds Ethernet headers. */
#include "wire/ethernet.h"

#include "base/bytes.h"

#define TYPE_OFFSET 12

unsigned hca_ethernet_parse(HcaEthernet *header, const uint8_t *bytes,
                            size_t length)
{
    if (length < HCA_ETHERNET_HEADER) {
        return 0;
    }
    *header = (HcaEthernet){ .type = hca_get16(bytes + TYPE_OFFSET) };
    memcpy(&header->destination, bytes, sizeof(HcaMac));
    memcpy(&header->source, bytes + sizeof(HcaMac), sizeof(HcaMac));
    if (header->type == HCA_ETHERTYPE_VLAN) {
        if (length < HCA_ETHERNET_HEADER + HCA_VLAN_TAG) {
            return 0;
        }
        header->tagged = true;
        header->tag = hca_get16(bytes + HCA_ETHERNET_HEADER);
        header->type = hca_get16(bytes + TYPE_OFFSET + HCA_VLAN_TAG);
    }
    return hca_ethernet_size(header);
}

unsigned hca_ethernet_of_frame(HcaEthernet *header, const HcaFrame *frame)
{
    return hca_frame_is_whole(frame)
               ? hca_ethernet_parse(header, frame->payload,
                                    frame->payload_length)
               : hca_ethernet_parse(header, frame->header,
                                    frame->header_length);
}

unsigned hca_ethernet_build(const HcaEthernet *header, uint8_t *bytes)
{
    unsigned size = hca_ethernet_size(header);

    memcpy(bytes, &header->destination, sizeof(HcaMac));
    memcpy(bytes + sizeof(HcaMac), &header->source, sizeof(HcaMac));
    if (header->tagged) {
        hca_put16(bytes + TYPE_OFFSET, HCA_ETHERTYPE_VLAN);
        hca_put16(bytes + HCA_ETHERNET_HEADER, header->tag);
    }
    hca_put16(bytes + size - 2, header->type);
    return size;
}
