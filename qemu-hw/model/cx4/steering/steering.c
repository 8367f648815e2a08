/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leads a frame through the flow tables to its RQs. */
#include "model/cx4/queue/qp.h"
#include "model/cx4/steering/flow_table.h"

#define IPV4_ADDRESS 4
#define IP_ADDRESS 16
/* Tables that one frame may pass, as entries can fan out. */
#define MAX_VISITS 128

/* In a match. */
enum {
    SOURCE_MAC = 0x00,
    ETHERTYPE = CX4_FIELD(0x030, 16),
    DESTINATION_MAC = 0x08,
    TAG = CX4_FIELD(0x070, 16),
    PROTOCOL = CX4_FIELD(0x080, 8),
    TRAFFIC_CLASS = CX4_FIELD(0x088, 8),
    HAS_CUSTOMER_TAG = CX4_FIELD(0x090, 1),
    HAS_SERVICE_TAG = CX4_FIELD(0x091, 1),
    IP_VERSION = CX4_FIELD(0x093, 4),
    TCP_PORTS = CX4_FIELD(0x0a0, 32),
    HOP_LIMIT = CX4_FIELD(0x0d8, 8),
    UDP_PORTS = CX4_FIELD(0x0e0, 32),
    SOURCE_IP = 0x20,
    DESTINATION_IP = 0x30,
    FLOW_LABEL = CX4_FIELD(0x20c, 20),
};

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

void hca_cx4_supported_match_mask(uint8_t mask[CX4_MATCH_SIZE])
{
    static const unsigned fields[] = {
        ETHERTYPE,       TAG,        PROTOCOL,  TRAFFIC_CLASS, HAS_CUSTOMER_TAG,
        HAS_SERVICE_TAG, IP_VERSION, TCP_PORTS, HOP_LIMIT,     UDP_PORTS,
        FLOW_LABEL,
    };

    memset(mask + SOURCE_MAC, UINT8_MAX, sizeof(HcaMac));
    memset(mask + DESTINATION_MAC, UINT8_MAX, sizeof(HcaMac));
    memset(mask + SOURCE_IP, UINT8_MAX, 2 * IP_ADDRESS);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        cx4_put(mask, fields[i], UINT32_MAX);
    }
}

static void fill_match(const uint8_t *frame, const HcaFlowFields *fields,
                       uint8_t *match)
{
    uint16_t first_type = hca_get16(frame + HCA_ETHERNET_HEADER - 2);
    uint32_t ports =
        (uint32_t)fields->source_port << 16 | fields->destination_port;
    size_t size =
        fields->layers & HCA_FRAME_HAS_IPV4 ? IPV4_ADDRESS : IP_ADDRESS;

    memcpy(match + SOURCE_MAC, &fields->source_mac, sizeof(HcaMac));
    memcpy(match + DESTINATION_MAC, &fields->destination_mac, sizeof(HcaMac));
    memcpy(match + SOURCE_IP + IP_ADDRESS - size, fields->source_ip, size);
    memcpy(match + DESTINATION_IP + IP_ADDRESS - size, fields->destination_ip,
           size);
    cx4_put(match, ETHERTYPE, fields->ethertype);
    cx4_put(match, TAG, fields->vlan);
    cx4_put(match, HAS_CUSTOMER_TAG, first_type == HCA_ETHERTYPE_VLAN);
    cx4_put(match, HAS_SERVICE_TAG, first_type == HCA_ETHERTYPE_SERVICE_VLAN);
    cx4_put(match, PROTOCOL, fields->protocol);
    cx4_put(match, TRAFFIC_CLASS, fields->traffic_class);
    cx4_put(match, IP_VERSION,
            fields->layers & HCA_FRAME_HAS_IPV4   ? 4
            : fields->layers & HCA_FRAME_HAS_IPV6 ? 6
                                                  : 0);
    cx4_put(match, fields->layers & HCA_FRAME_HAS_TCP ? TCP_PORTS : UDP_PORTS,
            ports);
    cx4_put(match, HOP_LIMIT, fields->hop_limit);
    cx4_put(match, FLOW_LABEL, fields->flow_label);
}

/* A symmetric hash is the same in both directions. */
static HcaHash hash_of(const HcaCx4Tir *tir, const HcaFlowFields *fields)
{
    int order = memcmp(fields->source_ip, fields->destination_ip, IP_ADDRESS);
    HcaFlowFields sorted = *fields;

    if (tir->symmetric &&
        (order ? order > 0 : fields->source_port > fields->destination_port)) {
        memcpy(sorted.source_ip, fields->destination_ip, IP_ADDRESS);
        memcpy(sorted.destination_ip, fields->source_ip, IP_ADDRESS);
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
        walk->count < HCA_MAX_DESTINATIONS) {
        walk->destinations[walk->count++] =
            (HcaDestination){ &queue->base.core, hash, tag };
    }
}

static const HcaCx4FlowEntry *find_matching_entry(const HcaCx4FlowTable *table,
                                                  const uint8_t *match)
{
    for (const GList *link = table->entries; link; link = link->next) {
        const HcaCx4FlowEntry *entry = link->data;
        uint8_t differences = 0;

        for (size_t i = 0; i < CX4_MATCH_SIZE; i++) {
            differences |= (match[i] & entry->mask[i]) ^ entry->value[i];
        }
        if (!differences) {
            return entry;
        }
    }
    return NULL;
}

static void count_frame(const Walk *walk, const HcaCx4FlowEntry *entry)
{
    HcaCx4FlowCounter *counter =
        hca_cx4_object_find(walk->function, CX4_FLOW_COUNTER, entry->counter);

    if (counter) {
        counter->frames++;
        counter->bytes += walk->length;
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

    if (tir) {
        deliver_to_tir(walk, tir, tag);
    }
    if (!table || table->level <= from_level || walk->visits++ >= MAX_VISITS) {
        return;
    }
    entry = find_matching_entry(table, walk->match);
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
                       const uint8_t *frame, uint32_t length,
                       const HcaFlowFields *fields,
                       HcaDestination destinations[HCA_MAX_DESTINATIONS])
{
    Walk walk = {
        .function = function,
        .sender = (const HcaCx4Qp *)sender,
        .fields = fields,
        .length = length,
        .destinations = destinations,
    };

    fill_match(frame, fields, walk.match);
    walk_destination(
        &walk, hca_cx4(hca_function_host(function))->setup.root_table, -1, 0);
    return walk.count;
}
