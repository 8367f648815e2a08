/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One round: both ends lay out memory, swap the targets of RDMA operations,
 * send their plans at the same time, and check what happened. Each end is the
 * requester of one plan and the responder to the other.
 */
#ifndef CHECKER_ROUND_H
#define CHECKER_ROUND_H

#include "endpoint.h"

/* The pattern in memory that nothing has been written to yet. */
#define BLANK_KEY 0x626c616e6bULL
/* Set in the wr_id of receives; the rest of a wr_id is a message's index. */
#define RECEIVE_ID (1ULL << 63)

enum {
    TARGET_ADDRESS,
    TARGET_RKEY,
    TARGET_WORDS
};

/* How far the completions of one direction have come. */
typedef struct Progress {
    unsigned next[MAX_LINKS]; /* no earlier message on the link is pending */
    unsigned missing;
} Progress;

typedef struct Requester {
    Plan plan;
    Progress progress;
    Buffer buffers[MAX_MESSAGES];
    uint64_t targets[MAX_MESSAGES][TARGET_WORDS];
} Requester;

typedef struct Responder {
    Plan plan;
    Progress progress;
    Buffer exposed[MAX_MESSAGES];
    Buffer receives[MAX_MESSAGES];
    bool consumed[MAX_MESSAGES];
    uint64_t targets[MAX_MESSAGES][TARGET_WORDS];
} Responder;

typedef struct Round {
    Endpoint *endpoint;
    uint32_t number;
    Requester requester;
    Responder responder;
} Round;

typedef struct Label {
    char text[128];
} Label;

void round_run(Endpoint *endpoint, uint32_t number);

/* Names a message of either plan, for reports. */
Label round_label(const Round *round, const Plan *plan, unsigned index);
void expect_field(const Label *label, const char *field, uint64_t actual,
                  uint64_t expected);
void expect_word(const Label *label, const uint8_t *word, uint64_t expected);
void expect_success(const Label *label, const struct ibv_wc *wc);

void requester_lay_out(Round *round);
void requester_prepare(Round *round);
void requester_post(Round *round);
void requester_complete(Round *round, const struct ibv_wc *wc);
void requester_finish(Round *round);

void responder_lay_out(Round *round);
void responder_prepare(Round *round);
void responder_complete(Round *round, const struct ibv_wc *wc);
void responder_finish(Round *round);

/* Binds a window over the target of an incoming message; returns its key. */
uint32_t window_open(Round *round, unsigned index);
void window_close(Round *round, unsigned index);

/* Spoils the prepared round as --sabotage asks. */
void sabotage_round(Round *round);

#endif
