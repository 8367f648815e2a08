/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plan of a fabric, as ibnetdiscover prints it and ibsim reads it. */
#ifndef HCA_FABRIC_TOPOLOGY_H
#define HCA_FABRIC_TOPOLOGY_H

#include "mad/switch.h"

/* Each node needs a LID. The other two bound what a file makes us allocate. */
#define HCA_TOPOLOGY_MAX_NODES (HCA_FIRST_MULTICAST_LID - 1)
#define HCA_TOPOLOGY_MAX_PORTS 500000
#define HCA_TOPOLOGY_MAX_BYTES (64 << 20)

#define HCA_TOPOLOGY_ERROR g_quark_from_static_string("hca-topology")

/* A width or a speed, with PortInfo's codes for a port that goes up to it. */
typedef struct HcaRateName {
    const char *name;
    uint8_t codes;
    uint8_t extended_codes;
} HcaRateName;

/* Each ends with a NULL name. */
extern const HcaRateName hca_widths[];
extern const HcaRateName hca_speeds[];

/* Where something was written, for messages. */
typedef struct HcaSource {
    const char *file;
    unsigned line;
} HcaSource;

typedef struct HcaTopologyNode HcaTopologyNode;

typedef struct HcaTopologyPort {
    HcaTopologyNode *peer; /* NULL if it has no link */
    uint8_t peer_port;
    uint16_t lid;
    uint64_t guid;
    const HcaRateName *width; /* both set on every link */
    const HcaRateName *speed;
    unsigned subnet; /* from 1, on every link */
    HcaSource source;
} HcaTopologyPort;

struct HcaTopologyNode {
    HcaNodeType type;
    unsigned index;
    const char *name;
    const char *description;
    uint64_t guid;
    uint64_t system_image_guid;
    uint32_t vendor_id;
    uint16_t device_id;
    bool enhanced_port0;
    uint8_t port_count;
    HcaSource source;
    HcaTopologyPort ports[]; /* port N is at N; only a switch uses port 0 */
};

/* One port's line in a file. */
typedef struct HcaPlanLink {
    HcaTopologyNode *node;
    unsigned port;
    const char *peer;
    unsigned peer_port;
    uint64_t guid; /* this and the rest may be 0 */
    uint64_t peer_guid;
    uint16_t lid;
    const HcaRateName *width;
    const HcaRateName *speed;
    HcaSource source;
} HcaPlanLink;

typedef struct HcaTopology {
    GPtrArray *nodes;    /* in the file's order */
    GPtrArray *warnings; /* about lines that were passed over */
    GPtrArray *includes; /* where included files were looked for */
    GHashTable *by_name;
    GStringChunk *strings;
} HcaTopology;

/* An error begins with the file and the line. */
HcaTopology *hca_topology_load(const char *path, GError **error);
HcaTopology *hca_topology_parse(const char *file, const char *text,
                                size_t length, GError **error);
void hca_topology_free(HcaTopology *topology);

/* By its name in the file, its GUID, or its description. */
HcaTopologyNode *hca_topology_find(const HcaTopology *topology,
                                   const char *name, GError **error);

/* The adapter inside a switch that does SHARP's reductions. It is no host. */
bool hca_is_aggregation_node(const HcaTopologyNode *node);

/* As ibnetdiscover would print it. */
char *hca_topology_write(const HcaTopology *topology);

/* For the reader. Makes the links, and fills in what the file leaves open. */
bool hca_topology_complete(HcaTopology *topology, const GArray *links,
                           GError **error);
/* Returns false. */
bool hca_topology_refuse(GError **error, HcaSource source, const char *format,
                         ...) G_GNUC_PRINTF(3, 4);
/* The GUID in a name such as H-0002c90300001234, or 0. */
uint64_t hca_guid_in_name(const char *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HcaTopology, hca_topology_free)

#endif
