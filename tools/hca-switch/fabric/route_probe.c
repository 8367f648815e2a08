/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collects the ports that a packet passes. */
#include "fabric/route_probe.h"

#include "mad/mad.h"

struct HcaRouteProbe {
    HcaShortcuts *shortcuts;
    uint32_t serial; /* of the packet that it follows; 0 if there is none */
    HcaLink *from;
    HcaRouteKey key;
    uint16_t mtu;
    GArray *steps;
};

HcaRouteProbe *hca_route_probe_new(HcaShortcuts *shortcuts)
{
    HcaRouteProbe *probe = g_new0(HcaRouteProbe, 1);

    probe->shortcuts = shortcuts;
    probe->steps = g_array_new(false, false, sizeof(HcaRouteStep));
    return probe;
}

void hca_route_probe_free(HcaRouteProbe *probe)
{
    g_array_unref(probe->steps);
    g_free(probe);
}

void hca_route_probe_enter(HcaRouteProbe *probe, HcaNodePort *port,
                           const HcaPacket *packet)
{
    HcaRouteKey key = hca_route_key_of_packet(packet);

    if (!packet->vl && packet->dlid < HCA_FIRST_MULTICAST_LID &&
        hca_shortcuts_note_frame(probe->shortcuts, port->link, &key)) {
        probe->serial = packet->trail.serial;
        probe->from = port->link;
        probe->key = key;
        probe->mtu = HCA_MAX_MTU;
        g_array_set_size(probe->steps, 0);
    }
}

void hca_route_probe_pass(HcaRouteProbe *probe, HcaNodePort *in,
                          HcaNodePort *out, bool border,
                          const HcaPacket *leaving)
{
    HcaRouteStep steps[] = { { in->counters, false }, { out->counters, true } };

    /* Only the switch arbitrates between lanes. */
    if (leaving->vl && leaving->vl != HCA_MANAGEMENT_VL) {
        probe->serial = 0;
        hca_shortcuts_suspend(probe->shortcuts);
    }
    if (!probe->serial || leaving->trail.serial != probe->serial ||
        out->state != HCA_PORT_ACTIVE) {
        return;
    }
    probe->mtu = MIN(probe->mtu, hca_mtu_bytes(out->neighbour_mtu));
    g_array_append_vals(probe->steps, steps, G_N_ELEMENTS(steps));
    if (border) {
        hca_shortcuts_open(probe->shortcuts, probe->from, out->link,
                           &probe->key, probe->mtu, probe->steps);
    }
}

void hca_route_probe_before_agents(HcaRouteProbe *probe, const uint8_t *mad)
{
    if (!hca_mad_is_smp(mad)) {
        hca_shortcuts_count(probe->shortcuts);
    } else if (mad[HCA_MAD_METHOD] == HCA_METHOD_SET &&
               hca_get16(mad + HCA_MAD_ATTRIBUTE) !=
                   HCA_ATTR_MULTICAST_FORWARDING) {
        hca_route_probe_forget(probe);
    }
}

void hca_route_probe_forget(HcaRouteProbe *probe)
{
    probe->serial = 0;
    hca_shortcuts_close_all(probe->shortcuts);
}
