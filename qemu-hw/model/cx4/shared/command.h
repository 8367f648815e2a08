/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's commands, as rows of tables. */
#ifndef HCA_CX4_COMMAND_H
#define HCA_CX4_COMMAND_H

#include "model/cx4/shared/layout.h"
#include "model/cx4/shared/opcodes.h"
#include "model/cx4/shared/state.h"

enum {
    CX4_ONLY_INFINIBAND = 1 << 0,
    CX4_ONLY_ETHERNET = 1 << 1,
};

/* The uid with which the driver creates objects for all user contexts. */
#define CX4_SHARED_CONTEXT 0xffff

/* Who may give a command, beside the driver with uid 0. */
enum {
    CX4_BY_USERS = 1 << 0,
    CX4_BY_SHARED = 1 << 1,
};

#define CX4_ANY_STATE (HCA_IN_DISABLED | HCA_IN_ENABLED | HCA_IN_RUNNING)
#define CX4_ONCE_ENABLED (HCA_IN_ENABLED | HCA_IN_RUNNING)

/* A table of these ends with a row that has no handler. */
typedef struct HcaCx4Command {
    uint64_t features; /* unless the function offers these, it does not exist */
    uint16_t opcode;
    uint8_t states;  /* HCA_IN_ bits; 0 stands for HCA_IN_RUNNING */
    uint8_t only;    /* on the other kind of port, it does not exist */
    uint8_t callers; /* CX4_BY_ bits */
    /* Bytes, at least. The first CX4_HEADER can always be used. */
    uint16_t input;
    uint16_t output;
    void (*run)(HcaCommand *command);
} HcaCx4Command;

#define CX4_RUNS(name, handler) .opcode = CX4_##name, .run = (handler)
#define CX4_ETHERNET_RUNS(name, handler) \
    CX4_RUNS(name, handler), .only = CX4_ONLY_ETHERNET
/* The same, for what a process may write itself. */
#define CX4_USER_RUNS(name, handler) \
    CX4_RUNS(name, handler), .callers = CX4_BY_USERS
#define CX4_USER_ETHERNET_RUNS(name, handler) \
    CX4_ETHERNET_RUNS(name, handler), .callers = CX4_BY_USERS
/* The parts of a row that say that a command takes, or gives, a number. */
#define CX4_TAKES_NUMBER .input = 12
#define CX4_GIVES_NUMBER .output = 12
#define CX4_NEEDS(feature) .features = 1ULL << HCA_FEATURE_##feature

extern const HcaCx4Command hca_cx4_capability_commands[];
extern const HcaCx4Command hca_cx4_lifecycle_commands[];
extern const HcaCx4Command hca_cx4_page_commands[];
extern const HcaCx4Command hca_cx4_domain_commands[];
extern const HcaCx4Command hca_cx4_user_context_commands[];
extern const HcaCx4Command hca_cx4_umem_commands[];
extern const HcaCx4Command hca_cx4_eq_commands[];
extern const HcaCx4Command hca_cx4_cq_commands[];
extern const HcaCx4Command hca_cx4_key_commands[];
extern const HcaCx4Command hca_cx4_qp_commands[];
extern const HcaCx4Command hca_cx4_transition_commands[];
extern const HcaCx4Command hca_cx4_dct_commands[];
extern const HcaCx4Command hca_cx4_srq_commands[];
extern const HcaCx4Command hca_cx4_vport_commands[];
extern const HcaCx4Command hca_cx4_register_commands[];
extern const HcaCx4Command hca_cx4_counter_commands[];
extern const HcaCx4Command hca_cx4_nic_commands[];
extern const HcaCx4Command hca_cx4_queue_commands[];
extern const HcaCx4Command hca_cx4_transport_commands[];
extern const HcaCx4Command hca_cx4_flow_commands[];
extern const HcaCx4Command hca_cx4_paging_commands[];
extern const HcaCx4Command hca_cx4_signature_commands[];
extern const HcaCx4Command hca_cx4_device_memory_commands[];
extern const HcaCx4Command hca_cx4_flow_counter_commands[];
extern const HcaCx4Command hca_cx4_rate_limit_commands[];
extern const HcaCx4Command hca_cx4_vf_commands[];
extern const HcaCx4Command hca_cx4_lag_commands[];
extern const HcaName hca_cx4_command_names[];

void hca_cx4_run(HcaCommand *command);

/*
 * These return whether the command is still without a failure. The log calls
 * the field by the name that drivers have for it.
 */
bool hca_cx4_in_range(HcaCommand *command, bool condition, const char *field);
/* For what a card with more capabilities would do. */
bool hca_cx4_supported(HcaCommand *command, bool condition, const char *field);
void hca_cx4_log_bad_field(const HcaCommand *command);
/* Fails a user context's command if it `asks` for what only the driver may. */
bool hca_cx4_driver_only(HcaCommand *command, bool asks, const char *field);

/* The caller's vport, or the other one that it names; NULL on failure. */
HcaVport *hca_cx4_named_vport(HcaCommand *command);
/* The same, for a command that names a port too. */
HcaVport *hca_cx4_command_vport(HcaCommand *command);

/* The card's code for each HcaLinkPolicy. */
extern const uint8_t hca_cx4_link_policies[HCA_LINK_ALWAYS_DOWN + 1];
HcaLinkPolicy hca_cx4_decode_link_policy(HcaCommand *command, unsigned code);

/* Of an Ethernet port, with CX4_FRAME_OVERHEAD. */
void hca_cx4_set_mtu(HcaCommand *command, uint32_t mtu);

static inline const uint8_t *hca_cx4_input(const HcaCommand *command,
                                           size_t offset)
{
    return (const uint8_t *)command->input + offset;
}

static inline uint8_t *hca_cx4_output(HcaCommand *command, size_t offset)
{
    return (uint8_t *)command->output + offset;
}

static inline uint32_t hca_cx4_number(const HcaCommand *command)
{
    return cx4_get(command->input, CX4_NUMBER);
}

static inline void hca_cx4_return_number(HcaCommand *command, uint32_t number)
{
    cx4_put(command->output, CX4_NUMBER, number);
}

#endif
