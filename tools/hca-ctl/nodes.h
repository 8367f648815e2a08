/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machines within reach, and those of them that a command is for. */
#ifndef HCA_CTL_NODES_H
#define HCA_CTL_NODES_H

#include "monitor.h"

#define ALL_NODES 0

typedef struct Nodes {
    GPtrArray *sockets; /* node N's is at N - 1 */
    const char *device;
    unsigned chosen; /* or ALL_NODES */
} Nodes;

/* Those of a run of run-vm.sh. */
bool nodes_find(Nodes *nodes, const char *run_directory, GError **error);
/* From "2", "node2" or "all". */
bool nodes_parse(const Nodes *nodes, const char *text, unsigned *node,
                 GError **error);
/* From "2" or "rail2". */
bool rail_parse(const char *text, unsigned *rail, GError **error);
Monitor *nodes_open(const Nodes *nodes, unsigned node, GError **error);

static inline bool node_is_among(unsigned node, unsigned choice)
{
    return choice == ALL_NODES || choice == node;
}

/* Some of "all" nodes may be on Soft-RoCE, but one must have the adapter. */
typedef struct RollCall {
    bool answered;
    GError *absence;
} RollCall;

/* Takes the `failure` of one node, or NULL. False ends the call. */
bool roll_call_note(RollCall *call, GError *failure, bool named,
                    GError **error);
bool roll_call_end(RollCall *call, GError **error);

#endif
