/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef CHECKER_OPTIONS_H
#define CHECKER_OPTIONS_H

#include "../common/adapter.h"
#include "operation.h"

#define MAX_LINKS 64
#define MAX_THREADS 16

typedef enum Sabotage {
    SABOTAGE_NONE,
    SABOTAGE_PAYLOAD,
    SABOTAGE_GUARD,
    SABOTAGE_DROP,
} Sabotage;

typedef enum Paging {
    PAGING_PINNED,
    PAGING_EXPLICIT,
    PAGING_IMPLICIT,
} Paging;

typedef struct Options {
    const char *listen;
    const char *connect;
    const char *device;
    const char *op_names;
    const char *until;
    uint64_t tcp_port;
    uint64_t port;
    uint64_t gid_index;
    uint64_t group_lid;
    uint64_t timeout;
    uint64_t ack_timeout;
    uint64_t seed;
    uint64_t rounds;
    uint64_t max_size;
    uint64_t mtu;
    uint64_t links;
    uint64_t threads;
    unsigned transport; /* Transport */
    unsigned sabotage;  /* Sabotage */
    unsigned paging;    /* Paging */
    unsigned ops;       /* a bit for each OperationId */
    bool srq;
    bool grh;
    bool exact;
    bool no_empty;
    bool spare_siw;
    bool multicast;
    bool wr_interface;
    bool extended_cq;
    bool events;
    bool watch;
    bool iova;
    bool huge_pages;
    bool churn;
    bool swap;
} Options;

void options_parse(Options *options, int argc, char **argv);
PortChoice options_port(const Options *options);

/* Sums up the options on which both ends must agree. */
uint64_t options_digest(const Options *options);

#endif
