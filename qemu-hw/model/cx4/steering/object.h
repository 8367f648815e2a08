/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The objects that lead frames to and from queues, and PSVs. They name each
 * other, and RQs, by number: model/cx4/shared/owner.c counts those references.
 */
#ifndef HCA_CX4_OBJECT_H
#define HCA_CX4_OBJECT_H

#include "base/snapshot.h"
#include "model/cx4/shared/command.h"

/* The outer headers of a match, then the flow label, and then the source. */
#define CX4_MATCH_SIZE 76

typedef enum HcaCx4Kind {
    CX4_TRANSPORT_DOMAIN,
    CX4_TIS,
    CX4_TIR,
    CX4_RQT,
    CX4_FLOW_TABLE,
    CX4_FLOW_GROUP,
    CX4_FLOW_ENTRY,
    CX4_FLOW_COUNTER,
    CX4_PSV,
    CX4_KINDS,
} HcaCx4Kind;

/* The start of each of them. A transport domain is no more than this. */
typedef struct HcaCx4Object {
    HcaObject object;
    HcaCx4Kind kind;
} HcaCx4Object;

/* Where SQs send. */
typedef struct HcaCx4Tis {
    HcaCx4Object base;
    uint32_t domain;
} HcaCx4Tis;

/* Where flow tables deliver: to an RQ, or by a hash to one of an RQT's. */
typedef struct HcaCx4Tir {
    HcaCx4Object base;
    uint32_t domain;
    bool indirect;
    uint32_t target;
    uint8_t hears_own; /* bit 0: its domain's unicasts; bit 1: its multicasts */
    bool symmetric;
    unsigned hashed; /* HCA_HASH_ bits */
    uint8_t key[HCA_TOEPLITZ_KEY];
} HcaCx4Tir;

typedef struct HcaCx4Rqt {
    HcaCx4Object base;
    uint32_t capacity;
    uint32_t count;
    uint32_t queues[1 << CX4_LOG_MAX_RQT_SIZE];
} HcaCx4Rqt;

/* With the card's codes. */
typedef enum HcaCx4TableType {
    CX4_TABLE_RECEIVING = 0,
    CX4_TABLE_EGRESS_ACL = 2,
    CX4_TABLE_INGRESS_ACL = 3,
    CX4_TABLE_FDB = 4,
    CX4_TABLE_RDMA = 7,
} HcaCx4TableType;

typedef struct HcaCx4FlowTable {
    HcaCx4Object base;
    uint8_t type;       /* HcaCx4TableType */
    bool leaves_domain; /* RoCE that misses is received as frames */
    uint8_t level;      /* frames pass only to higher ones */
    uint32_t size;
    uint32_t miss_table; /* 0 for the type's default */
    GList *entries;      /* by index */
} HcaCx4FlowTable;

/* A range of a table's indices, whose entries share a mask. */
typedef struct HcaCx4FlowGroup {
    HcaCx4Object base;
    uint32_t table;
    uint32_t first;
    uint32_t last;
    uint8_t mask[CX4_MATCH_SIZE];
} HcaCx4FlowGroup;

typedef struct HcaCx4FlowEntry {
    HcaCx4Object base;
    uint32_t table;
    uint32_t group;
    uint32_t index;
    uint32_t tag;
    uint8_t value[CX4_MATCH_SIZE];
    uint8_t mask[CX4_MATCH_SIZE];
    bool allows;
    bool pops;
    bool pushes;
    uint16_t pushed_tag;
    uint8_t vport_count;
    uint8_t vports[HCA_UPLINK + 1];
    uint32_t count;
    uint32_t destinations[CX4_MAX_DESTINATIONS]; /* TIRs and tables */
    uint32_t counter;                            /* 0 for none */
} HcaCx4FlowEntry;

typedef struct HcaCx4FlowCounter {
    HcaCx4Object base;
    HcaFlowCount count;
} HcaCx4FlowCounter;

/* The name under which a request sets the start of a key's signature. */
typedef struct HcaCx4Psv {
    HcaCx4Object base;
    uint32_t pd;
    uint32_t key; /* the last to name it */
} HcaCx4Psv;

extern const HcaStateField hca_cx4_objects_fields[];

/* Adds a copy, and returns its number to the guest. NULL on failure. */
void *hca_cx4_object_add(HcaCommand *command, const HcaCx4Object *wanted);
/* Gives it the contents of a changed copy. */
void hca_cx4_object_change(HcaCx4Object *object, const HcaCx4Object *changed);
HcaResult hca_cx4_object_destroy(HcaObject *object);
/* Accepts NULL. Fails the command while others refer to it. */
void hca_cx4_object_destroy_unused(HcaCommand *command, void *object);
/* Both give NULL if there is none of that kind. */
void *hca_cx4_object_find(HcaFunction *function, HcaCx4Kind kind,
                          uint32_t number);
void *hca_cx4_command_object(HcaCommand *command, HcaCx4Kind kind,
                             uint32_t number);

#endif
