/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Offers a plain frame to the parts of a function that may want it. */
#include "core/ethernet.h"

bool hca_plain_receive(HcaVport *vport, const HcaPlainFrame *frame)
{
    return false;
}
