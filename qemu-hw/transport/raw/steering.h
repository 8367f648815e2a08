/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow rules, which say which raw QPs of a function get a frame. */
#ifndef HCA_TRANSPORT_RAW_STEERING_H
#define HCA_TRANSPORT_RAW_STEERING_H

#include "queue/qp.h"

/* In the order in which they see a frame. */
typedef enum HcaFlowType {
    HCA_STEER_SNIFFER,
    HCA_STEER_NORMAL,
    HCA_STEER_MULTICAST_DEFAULT,
    HCA_STEER_DEFAULT,
} HcaFlowType;

typedef struct HcaFlowRule {
    HcaFlowType type;
    uint32_t priority; /* the lowest comes first */
    uint8_t port;
    bool pass_on;
    HcaFlowFields value;
    HcaFlowFields mask;
} HcaFlowRule;

typedef struct HcaFlow {
    HcaObject object;
    HcaQp *qp;
    HcaFlowRule rule;
} HcaFlow;

HcaResult hca_flow_create(HcaQp *qp, const HcaFlowRule *rule, uint32_t *handle);
void hca_flow_destroy(HcaFlow *flow);

/* The frame has a whole header. Returns whether a rule matched. */
bool hca_steer(HcaVport *vport, const uint8_t *frame, uint32_t length);
/* The same for sniffer rules, which hca_steer() leaves out. */
void hca_sniff(HcaVport *vport, const uint8_t *frame, uint32_t length);
/* Shows them each packet of a RoCE frame. It accepts NULL. */
void hca_sniff_roce(HcaVport *vport, const HcaFrame *frame);

/* Of an HcaFunction. Its QPs must load first. */
extern const HcaStateField hca_flows_fields[];

#endif
