/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leads a frame through its sender's ACL, the FDB, and its receivers' ACLs. */
#include "model/cx4/eswitch/forwarding.h"

#include "model/cx4/steering/match.h"

/* One copy of the frame, as the actions so far have left it. */
typedef struct Copy {
    uint8_t match[CX4_MATCH_SIZE];
    HcaTagging tagging;
    bool pushed; /* the outer tag is not the frame's own */
} Copy;

typedef struct Walk {
    HcaFunction *pf;
    uint8_t source;
    HcaTagging original;
    unsigned visits;
    HcaSwitchRoute *route;
} Walk;

/* Where a chain of tables has ended. Without an entry, the frame has missed. */
typedef struct Found {
    const HcaCx4FlowTable *table;
    const HcaCx4FlowEntry *entry;
} Found;

void hca_cx4_fdb_changed(HcaHost *host)
{
    if (!hca_is_vf(&host->function)) {
        hca_cx4_vport(host)->port->ethernet.has_flow_tables =
            hca_cx4(host)->setup.fdb_root;
    }
}

static Found look_up(Walk *walk, uint32_t number, const Copy *copy)
{
    Found found = { 0 };
    unsigned passed; /* free of charge, as only the PF fills these tables */

    while (!found.entry && walk->visits < CX4_MAX_VISITS) {
        const HcaCx4FlowTable *table =
            hca_cx4_object_find(walk->pf, CX4_FLOW_TABLE, number);

        if (!table) {
            break;
        }
        walk->visits++;
        found = (Found){ table,
                         hca_cx4_matching_entry(table, copy->match, &passed) };
        number = table->miss_table;
    }
    return found;
}

/* False if the frame would carry two pushed tags, which the e-switch cannot. */
static bool apply_actions(Walk *walk, const HcaCx4FlowEntry *entry, Copy *copy)
{
    HcaCx4FlowCounter *counter =
        hca_cx4_object_find(walk->pf, CX4_FLOW_COUNTER, entry->counter);
    HcaSwitchRoute *route = walk->route;

    if (counter && route->counter_count < HCA_MAX_ROUTE_COUNTERS) {
        route->counters[route->counter_count++] = &counter->count;
    }
    if (entry->pops) {
        copy->tagging =
            copy->tagging.stacked ? walk->original : (HcaTagging){ 0 };
        copy->pushed = false;
    }
    if (entry->pushes) {
        if (copy->pushed) {
            return false;
        }
        copy->tagging = (HcaTagging){ .tagged = true,
                                      .stacked = copy->tagging.tagged,
                                      .tag = entry->pushed_tag };
        copy->pushed = true;
    }
    if (entry->pops || entry->pushes) {
        hca_cx4_retag_match(copy->match, &copy->tagging);
    }
    return true;
}

/* Each ACL has a budget of its own, so that many receivers cannot use it up. */
static bool passes_acl(const Walk *walk, uint32_t acl, Copy *copy)
{
    Walk own = *walk;
    const HcaCx4FlowEntry *entry;

    own.visits = 0;
    entry = look_up(&own, acl, copy).entry;
    return !entry || (apply_actions(&own, entry, copy) && entry->allows);
}

static bool has_target(const HcaSwitchRoute *route, unsigned vport)
{
    for (unsigned i = 0; i < route->target_count; i++) {
        if (route->targets[i].vport == vport) {
            return true;
        }
    }
    return false;
}

/* No frame returns to its source. The PF's own then belong on the wire. */
static void add_target(Walk *walk, unsigned vport, Copy copy)
{
    const HcaCx4Setup *setup = hca_cx4_setup(walk->pf);
    HcaSwitchRoute *route = walk->route;

    if (!vport && !walk->source) {
        vport = HCA_UPLINK;
    }
    if (vport <= HCA_UPLINK && vport != walk->source &&
        !has_target(route, vport) &&
        (vport == HCA_UPLINK ||
         passes_acl(walk, setup->egress_acls[vport], &copy))) {
        route->targets[route->target_count++] =
            (HcaSwitchTarget){ (uint8_t)vport, copy.tagging };
    }
}

static void walk_fdb(Walk *walk, uint32_t table, Copy copy)
{
    const HcaCx4FlowEntry *entry = look_up(walk, table, &copy).entry;

    if (entry ? !apply_actions(walk, entry, &copy)
              : walk->visits >= CX4_MAX_VISITS) {
        return;
    }
    if (!entry || entry->allows) {
        add_target(walk, walk->source == HCA_UPLINK ? 0 : HCA_UPLINK, copy);
        return;
    }
    for (unsigned i = 0; i < entry->vport_count; i++) {
        add_target(walk, entry->vports[i], copy);
    }
    for (unsigned i = 0; i < entry->count; i++) {
        walk_fdb(walk, entry->destinations[i], copy);
    }
}

void hca_cx4_forward(HcaFunction *pf, const HcaSwitchFrame *frame,
                     HcaSwitchRoute *route)
{
    const HcaCx4Setup *setup = hca_cx4_setup(pf);
    Walk walk = { .pf = pf, .source = frame->source, .route = route };
    Copy copy = { 0 };

    hca_cx4_fill_match(frame, copy.match);
    walk.original = copy.tagging = hca_cx4_match_tagging(copy.match);
    if (frame->source == HCA_UPLINK ||
        passes_acl(&walk, setup->ingress_acls[frame->source], &copy)) {
        walk_fdb(&walk, setup->fdb_root, copy);
    }
}

/* What is for the PF's own address is never a representor's. */
HcaRoceFate hca_cx4_steer_roce(HcaFunction *pf, const HcaSwitchFrame *frame)
{
    Walk walk = { .pf = pf };
    Copy copy = { 0 };
    Found found;

    hca_cx4_fill_match(frame, copy.match);
    found = look_up(&walk, hca_cx4_setup(pf)->rdma_root, &copy);
    if (found.entry) {
        return found.entry->allows ? HCA_ROCE_TO_TRANSPORT : HCA_ROCE_DROPPED;
    }
    return found.table && found.table->leaves_domain &&
                   !hca_macs_equal(&frame->fields.destination_mac,
                                   &hca_first_vport(pf)->ethernet.mac)
               ? HCA_ROCE_AS_FRAMES
               : HCA_ROCE_TO_TRANSPORT;
}
