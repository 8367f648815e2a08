/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of transports. A new one takes one row. */
#include "adapter/transports.h"

#include "transport/ib/transport.h"
#include "transport/iwarp/transport.h"
#include "transport/raw/transport.h"

/* An Ethernet frame goes to the first that takes it. */
const HcaTransportOps *const hca_transports[] = {
    &hca_ib_transport,
    &hca_iwarp_transport,
    &hca_raw_transport,
    NULL,
};
