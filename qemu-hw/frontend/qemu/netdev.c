/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Passes frames between an Ethernet port and a QEMU network back end. */
#include "qemu/osdep.h"

#include "frontend/qemu/netdev.h"

#include "frontend/qemu/compat.h"
#include "qemu/main-loop.h"

static HcaConverter *converter_of(NetClientState *client)
{
    return ((HcaNetdev *)qemu_get_nic_opaque(client))->converter;
}

/*
 * QEMU empties its queue when the VM stops, and reports 0 for those frames. A
 * stream socket may have written half of one, and expects the rest next.
 */
static void frame_sent(NetClientState *client, ssize_t result)
{
    HcaNetdev *netdev = qemu_get_nic_opaque(client);
    GBytes *frame = g_queue_pop_head(&netdev->queued);

    if (result) {
        g_bytes_unref(frame);
        hca_converter_sent(netdev->converter);
    } else {
        g_queue_push_tail(&netdev->purged, frame);
        qemu_bh_schedule(netdev->resend);
    }
}

static bool send_frame(void *opaque, const uint8_t *frame, size_t length)
{
    HcaNetdev *netdev = opaque;

    if (qemu_send_packet_async(qemu_get_queue(netdev->nic), frame, (int)length,
                               frame_sent)) {
        return true;
    }
    g_queue_push_tail(&netdev->queued, g_bytes_new(frame, length));
    return false;
}

static void resend(void *opaque)
{
    HcaNetdev *netdev = opaque;

    while (netdev->purged.length) {
        g_autoptr(GBytes) frame = g_queue_pop_head(&netdev->purged);

        if (send_frame(netdev, g_bytes_get_data(frame, NULL),
                       g_bytes_get_size(frame))) {
            hca_converter_sent(netdev->converter);
        }
    }
}

static void has_room(void *opaque)
{
    HcaNetdev *netdev = opaque;

    for (int i = 0; i < netdev->conf.peers.queues; i++) {
        qemu_flush_queued_packets(qemu_get_subqueue(netdev->nic, i));
    }
}

static const HcaConverterOps converter_ops = { send_frame, has_room };

static ssize_t receive(NetClientState *client, const uint8_t *frame,
                       size_t length)
{
    /* Returning 0 stalls the back end, so an empty frame must not return 0. */
    return hca_converter_take(converter_of(client), frame, length)
               ? (ssize_t)MAX(length, 1)
               : 0;
}

static void link_status_changed(NetClientState *client)
{
    hca_converter_set_carrier(converter_of(client), !client->link_down);
}

static NetClientInfo client_info = {
    .type = NET_CLIENT_DRIVER_NIC,
    .size = sizeof(NICState),
    .receive = receive,
    .link_status_changed = link_status_changed,
};

HcaLink *hca_netdev_open(HcaNetdev *netdev, DeviceState *device, unsigned port,
                         HcaMachine *machine, HcaMachine *main_loop)
{
    g_autofree char *name = device->id && port > 1
                                ? g_strdup_printf("%s.%u", device->id, port)
                                : g_strdup(device->id);

    netdev->converter =
        hca_converter_new(machine, main_loop, &converter_ops, netdev);
    netdev->resend = qemu_bh_new(resend, netdev);
    netdev->nic = qemu_new_nic(&client_info, &netdev->conf,
                               object_get_typename(OBJECT(device)), name,
                               &device->mem_reentrancy_guard, netdev);
    qemu_get_queue(netdev->nic)->do_not_pad = HCA_REFUSES_PADDING;
    qemu_format_nic_info_str(qemu_get_queue(netdev->nic),
                             netdev->conf.macaddr.a);
    link_status_changed(qemu_get_queue(netdev->nic));
    return hca_converter_link(netdev->converter);
}

void hca_netdev_close(HcaNetdev *netdev)
{
    if (netdev->nic) {
        /*
         * Otherwise the back end would report on them to a client that is gone.
         */
        qemu_purge_queued_packets(qemu_get_queue(netdev->nic));
        g_clear_pointer(&netdev->nic, qemu_del_nic);
        g_clear_pointer(&netdev->resend, qemu_bh_delete);
        g_queue_clear_full(&netdev->purged, (GDestroyNotify)g_bytes_unref);
    }
}
