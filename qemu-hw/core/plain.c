/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Offers a plain frame to the parts of a function that may want it. */
#include "core/ethernet.h"
#include "core/steering.h"
#include "core/rnic.h"

bool hca_plain_receive(HcaVport *vport, const HcaPlainFrame *frame)
{
    if (vport->function->ops->steer) {
        return hca_raw_steer(vport->function, NULL, frame->bytes,
                             frame->length);
    }
    if (!frame->own) {
        hca_sniff(vport, frame->bytes, frame->length);
    }
    return hca_rnic_receive(vport, frame->bytes, frame->length) ||
           hca_steer(vport, frame->bytes, frame->length);
}
