/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Offers Ethernet frames to each transport in turn. */
#include "port/ingress.h"

#include "port/eswitch.h"

void hca_port_sniff(HcaVport *vport, const uint8_t *frame, uint32_t length)
{
    if (!vport->flows) {
        return;
    }
    HCA_FOR_EACH_TRANSPORT (vport->port->adapter, transport) {
        if ((*transport)->sniff) {
            (*transport)->sniff(vport, frame, length);
        }
    }
}

void hca_port_sniff_roce(HcaVport *vport, const HcaFrame *frame)
{
    if (!vport || !vport->flows) {
        return;
    }
    HCA_FOR_EACH_TRANSPORT (vport->port->adapter, transport) {
        if ((*transport)->sniff_roce) {
            (*transport)->sniff_roce(vport, frame);
        }
    }
}

bool hca_port_receive_frame(HcaVport *vport, const HcaPlainFrame *frame)
{
    if (!frame->own) {
        hca_port_sniff(vport, frame->bytes, frame->length);
    }
    HCA_FOR_EACH_TRANSPORT (vport->port->adapter, transport) {
        if ((*transport)->receive_frame &&
            (*transport)->receive_frame(vport, frame)) {
            return true;
        }
    }
    return false;
}
