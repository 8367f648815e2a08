/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the functions' address lists, in which no VF has another's MAC. */
#include "model/cx4/eswitch/mac_list.h"

#define MAC_IN_ENTRY 2
/* Of one VF. Each is compared with all lists whenever one of those changes. */
#define MAX_CONTESTED 4

G_STATIC_ASSERT(HCA_MAX_FUNCTIONS << CX4_LOG_MAX_VF_MACS <=
                (1 << CX4_LOG_L2_TABLE) - (1 << CX4_LOG_MAX_PF_MACS));

static bool lists_unicast(const HcaVport *vport, const HcaMac *mac)
{
    const HcaCx4MacList *list =
        &hca_cx4_setup(vport->function)->lists[CX4_UNICASTS];

    for (unsigned i = 0; i < list->count; i++) {
        if (hca_macs_equal(&list->macs[i], mac)) {
            return true;
        }
    }
    return false;
}

/* The PF's driver would forward the other function's frames to this one. */
static bool is_anothers(const HcaVport *vport, const HcaMac *mac)
{
    HcaMac own = hca_eth_vport_permanent_mac(vport);

    if (!hca_is_vf(vport->function) || hca_macs_equal(mac, &own)) {
        return false;
    }
    for (unsigned i = 0; i <= vport->port->adapter->config.vfs; i++) {
        const HcaVport *other = hca_port_vport(vport->port, i);

        if (other && other != vport) {
            HcaMac permanent = hca_eth_vport_permanent_mac(other);

            if (hca_macs_equal(mac, &permanent) || lists_unicast(other, mac)) {
                return true;
            }
        }
    }
    return hca_eth_vport_mac_is_taken(vport, mac);
}

static bool may_list(const HcaVport *vport, HcaCx4ListType type,
                     const HcaMac *mac)
{
    return type == CX4_MULTICASTS
               ? hca_mac_is_multicast(mac)
               : hca_mac_is_valid(mac) && !is_anothers(vport, mac);
}

static void append(HcaCx4MacList *list, const HcaMac *mac)
{
    if (list->count < G_N_ELEMENTS(list->macs)) {
        list->macs[list->count++] = *mac;
    }
}

/* In a failover, a MAC's new owner asks for it before the old one lets go. */
static void settle_contests(const HcaPort *port)
{
    for (unsigned i = 1; i <= port->adapter->config.vfs; i++) {
        const HcaVport *vf = hca_port_vport(port, i);
        HcaCx4Setup *setup = vf ? hca_cx4_setup(vf->function) : NULL;

        for (unsigned j = setup ? setup->contested.count : 0; j--;) {
            HcaMac *mac = &setup->contested.macs[j];

            if (!is_anothers(vf, mac)) {
                append(&setup->lists[CX4_UNICASTS], mac);
                *mac = setup->contested.macs[--setup->contested.count];
                hca_cx4_vport_changed(vf);
            }
        }
    }
}

/* The first unicast address is the function's own. */
void hca_cx4_set_mac_list(HcaVport *vport, HcaCx4ListType type,
                          const uint8_t *entries, unsigned count)
{
    HcaCx4Setup *setup = hca_cx4_setup(vport->function);
    HcaCx4MacList *list = &setup->lists[type];

    memset(list, 0, sizeof(*list));
    if (type == CX4_UNICASTS) {
        memset(&setup->contested, 0, sizeof(setup->contested));
    }
    for (size_t i = 0; i < count; i++) {
        HcaMac mac;

        memcpy(&mac, entries + i * CX4_LIST_ENTRY + MAC_IN_ENTRY, sizeof(mac));
        if (may_list(vport, type, &mac)) {
            append(list, &mac);
            if (type == CX4_UNICASTS && !i) {
                vport->ethernet.mac = mac;
            }
        } else if (type == CX4_UNICASTS && hca_mac_is_valid(&mac) &&
                   setup->contested.count < MAX_CONTESTED) {
            append(&setup->contested, &mac);
        }
    }
    if (type == CX4_UNICASTS) {
        settle_contests(vport->port);
    }
    if (hca_is_vf(vport->function)) {
        hca_cx4_vport_changed(vport);
    } else {
        hca_cx4_all_vports_changed(vport->port);
    }
}

void hca_cx4_forget_macs(HcaHost *host)
{
    HcaCx4Setup *setup = &hca_cx4(host)->setup;

    if (hca_is_vf(&host->function) &&
        (setup->lists[CX4_UNICASTS].count ||
         setup->lists[CX4_MULTICASTS].count || setup->promiscuity)) {
        hca_cx4_set_mac_list(hca_cx4_vport(host), CX4_UNICASTS, NULL, 0);
    }
}

unsigned hca_cx4_get_mac_list(HcaVport *vport, HcaCx4ListType type,
                              uint8_t *entries, size_t room)
{
    const HcaCx4MacList *list = &hca_cx4_setup(vport->function)->lists[type];
    size_t count = 0;

    for (unsigned i = 0; i < list->count && count < room; i++) {
        if (may_list(vport, type, &list->macs[i])) {
            memcpy(entries + count++ * CX4_LIST_ENTRY + MAC_IN_ENTRY,
                   &list->macs[i], sizeof(HcaMac));
        }
    }
    return (unsigned)count;
}

static void update_changes(const HcaVport *vport, unsigned set, unsigned clear)
{
    HcaFunction *pf = hca_port_vport(vport->port, 0)->function;
    unsigned index = vport->function->index;
    uint8_t *changes = &hca_cx4_setup(pf)->vport_changes[index];

    *changes = (uint8_t)((*changes | set) & ~clear);
    if (*changes == (CX4_CHANGE_AWAITED | CX4_CHANGE_UNREPORTED)) {
        *changes = 0;
        hca_raise_event(hca_function_host(pf), HCA_EQE_VPORT_CHANGE, index, 0);
    }
}

void hca_cx4_vport_changed(const HcaVport *vport)
{
    update_changes(vport, CX4_CHANGE_UNREPORTED, 0);
}

void hca_cx4_await_vport_change(const HcaVport *vport, bool awaits)
{
    update_changes(vport, CX4_CHANGE_AWAITED, awaits ? 0 : CX4_CHANGE_AWAITED);
}

void hca_cx4_all_vports_changed(const HcaPort *port)
{
    for (unsigned i = 0; i <= port->adapter->config.vfs; i++) {
        const HcaVport *vport = hca_port_vport(port, i);

        if (vport) {
            hca_cx4_vport_changed(vport);
        }
    }
}
