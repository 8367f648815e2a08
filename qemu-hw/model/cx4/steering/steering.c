/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leads a frame through the flow tables to its RQs. */
#include "model/cx4/queue/qp.h"
#include "model/cx4/steering/flow_table.h"
#include "model/cx4/steering/match.h"

/* A long table counts as many, or a VF could hold the adapter up. */
#define ENTRIES_PER_VISIT 256

typedef struct Walk {
    HcaFunction *function;
    const HcaCx4Qp *sender;
    const HcaFlowFields *fields;
    uint32_t length;
    uint8_t match[CX4_MATCH_SIZE];
    unsigned visits;
    unsigned count;
    HcaDestination *destinations;
} Walk;

/* A symmetric hash is the same in both directions. */
static HcaHash hash_of(const HcaCx4Tir *tir, const HcaFlowFields *fields)
{
    HcaFlowFields sorted = *fields;
    int order = memcmp(fields->source_ip, fields->destination_ip,
                       sizeof(sorted.source_ip));

    if (tir->symmetric &&
        (order ? order > 0 : fields->source_port > fields->destination_port)) {
        memcpy(sorted.source_ip, fields->destination_ip,
               sizeof(sorted.source_ip));
        memcpy(sorted.destination_ip, fields->source_ip,
               sizeof(sorted.source_ip));
        sorted.source_port = fields->destination_port;
        sorted.destination_port = fields->source_port;
    }
    return hca_flow_hash(&sorted, tir->hashed, tir->key);
}

static bool passes_self_loopback(const HcaCx4Tir *tir, const Walk *walk)
{
    return !walk->sender || walk->sender->transport_domain != tir->domain ||
           tir->hears_own >>
                   hca_mac_is_multicast(&walk->fields->destination_mac) &
               1;
}

static void deliver_to_tir(Walk *walk, const HcaCx4Tir *tir, uint32_t tag)
{
    HcaHash hash = hash_of(tir, walk->fields);
    uint32_t number = tir->target;
    HcaCx4Qp *queue;

    if (tir->indirect) {
        const HcaCx4Rqt *rqt =
            hca_cx4_object_find(walk->function, CX4_RQT, number);

        number = rqt ? rqt->queues[hash.value % rqt->count] : 0;
    }
    queue = hca_cx4_find_qp(walk->function, number);
    if (queue && queue->base.core.params.has_recv_queue &&
        hca_qp_is_raw(&queue->base.core) && passes_self_loopback(tir, walk) &&
        walk->count < CX4_MAX_DESTINATIONS) {
        walk->destinations[walk->count++] =
            (HcaDestination){ &queue->base.core, hash, tag };
    }
}

static void count_frame(const Walk *walk, const HcaCx4FlowEntry *entry)
{
    HcaCx4FlowCounter *counter =
        hca_cx4_object_find(walk->function, CX4_FLOW_COUNTER, entry->counter);

    if (counter) {
        hca_flow_count(&counter->count, 1, walk->length);
    }
}

/* `number` names a table, or else a TIR. */
static void walk_destination(Walk *walk, uint32_t number, int from_level,
                             uint32_t tag)
{
    const HcaCx4FlowTable *table =
        hca_cx4_object_find(walk->function, CX4_FLOW_TABLE, number);
    const HcaCx4Tir *tir = hca_cx4_object_find(walk->function, CX4_TIR, number);
    const HcaCx4FlowEntry *entry;
    unsigned passed;

    if (tir) {
        deliver_to_tir(walk, tir, tag);
    }
    if (!table || table->level <= from_level ||
        walk->visits++ >= CX4_MAX_VISITS) {
        return;
    }
    entry = hca_cx4_matching_entry(table, walk->match, &passed);
    walk->visits += passed / ENTRIES_PER_VISIT;
    if (!entry) {
        walk_destination(walk, table->miss_table, table->level, tag);
    } else if (entry->counter) {
        count_frame(walk, entry);
    }
    for (uint32_t i = 0; entry && i < entry->count; i++) {
        walk_destination(walk, entry->destinations[i], table->level,
                         entry->tag ? entry->tag : tag);
    }
}

unsigned hca_cx4_steer(HcaFunction *function, const HcaQp *sender,
                       const HcaSwitchFrame *frame,
                       HcaDestination destinations[HCA_MAX_DESTINATIONS])
{
    Walk walk = {
        .function = function,
        .sender = (const HcaCx4Qp *)sender,
        .fields = &frame->fields,
        .length = frame->length,
        .destinations = destinations,
    };

    hca_cx4_fill_match(frame, walk.match);
    walk_destination(&walk, hca_cx4_setup(function)->root_table, -1, 0);
    return walk.count;
}
