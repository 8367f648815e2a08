/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw packet QPs, their flow rules, and frames to send on them. */
#ifndef HCA_QTEST_RAW_H
#define HCA_QTEST_RAW_H

#include "work.h"

#include <hca/raw_packet.h>

#define RAW_BUFFER 10000

/* What a frame says. Without addresses, it has those of an IPv4 example. */
typedef struct Flow {
    const uint8_t *to; /* NULL is broadcast */
    uint16_t tags[2];  /* 0 for none; the outer of two is 802.1ad's */
    const char *source;
    const char *destination;
    uint8_t traffic_class;
    uint32_t label;
    uint16_t id;
    uint16_t fragment; /* IPv4's flags and offset */
    uint8_t protocol;  /* 0 is TCP */
    uint16_t source_port;
    uint16_t destination_port;
    uint32_t sequence;
    uint8_t tcp_flags;
    const uint8_t *payload; /* NULL is zeros */
    uint16_t length;
    bool unsummed; /* its checksums are nonsense */
} Flow;

typedef struct RawFrame {
    uint8_t bytes[RAW_BUFFER];
    uint16_t header_length;
    uint16_t length;
} RawFrame;

RawFrame *frame_of_flow(const Flow *flow);
#define frame_with(...) frame_of_flow(&(Flow){ __VA_ARGS__ })

/* A raw QP, and a buffer for it. */
typedef struct Raw {
    Qp *qp;
    Region *buffer;
} Raw;

/* Brought up, with an Ethernet port. */
Card *raw_card_new(const char *properties);
uint8_t *raw_mac(Card *card);

/* Creates a prepared QP, and takes it to RTS. */
Raw *raw_start(Qp *qp);
Raw *raw_new(Card *card);
/* With a rule that takes all frames. */
Raw *raw_new_listener(Card *card);
uint8_t raw_set_options(Raw *raw, uint32_t options);
uint64_t raw_drops(Raw *raw);

/* Port 0 stands for 1. `handle` may be NULL. */
uint8_t flow_create(Qp *qp, struct hca_create_flow rule, uint32_t *handle);
uint32_t flow_new(Qp *qp, struct hca_create_flow rule);
#define steer(raw, ...) \
    flow_new((raw)->qp, (struct hca_create_flow){ __VA_ARGS__ })

/* Adds the frame to a SEND, as two SGEs, and posts that. */
void raw_post(Raw *raw, const RawFrame *frame, Request request);
void raw_send(Raw *raw, const RawFrame *frame);
void raw_listen(Raw *raw);
struct hca_cqe expect_frame(Raw *raw, const RawFrame *frame);

#endif
