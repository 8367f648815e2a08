/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Joins an Ethernet port to one of QEMU's network back ends. */
#ifndef HCA_FRONTEND_QEMU_NETDEV_H
#define HCA_FRONTEND_QEMU_NETDEV_H

#include "link/converter.h"
#include "net/net.h"

typedef struct HcaNetdev {
    NICConf conf;
    NICState *nic;
    HcaConverter *converter;
    GQueue queued; /* copies of the frames in the back end's queue */
    GQueue purged; /* those that QEMU threw out of it */
    QEMUBH *resend;
} HcaNetdev;

static inline bool hca_netdev_is_set(const HcaNetdev *netdev)
{
    return netdev->conf.peers.ncs[0] != NULL;
}

/*
 * Returns the link for the port, which comes to own it. Back ends need the big
 * lock, so the link's far end runs in `main_loop`.
 */
HcaLink *hca_netdev_open(HcaNetdev *netdev, DeviceState *device, unsigned port,
                         HcaMachine *machine, HcaMachine *main_loop);
/* Before the link is freed. Does nothing unless it is open. */
void hca_netdev_close(HcaNetdev *netdev);

#endif
