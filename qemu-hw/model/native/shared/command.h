/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native interface's commands, as rows of tables. */
#ifndef HCA_NATIVE_COMMAND_H
#define HCA_NATIVE_COMMAND_H

#include "model/common/command.h"
#include "model/native/shared/layout.h"

#include <hca/command_queue.h>
#include <hca/commands.h>
#include <hca/events.h>
#include <hca/registers.h>

typedef struct HcaField {
    uint16_t offset;
    uint16_t size;
} HcaField;

#define HCA_FIELD(type, member) \
    { offsetof(struct type, member), sizeof(((struct type *)0)->member) }

/* A table of these ends with a row that has no handler. */
typedef struct HcaCommandType {
    void (*run)(HcaCommand *command);
    uint16_t opcode;
    uint8_t states;  /* HCA_IN_ bits; 0 stands for HCA_IN_RUNNING */
    bool has_tail;   /* the handler calls hca_command_input_ends() */
    bool privileged; /* not for VFs */
    uint16_t input;  /* bytes, without the tail */
    uint16_t output; /* bytes, at least */
    HcaField reserved[4];
} HcaCommandType;

/* The part of a row that says that the input is one handle. */
#define HCA_TAKES_HANDLE                \
    .input = sizeof(struct hca_handle), \
    .reserved = { HCA_FIELD(hca_handle, reserved) }

extern const HcaCommandType hca_lifecycle_commands[];
extern const HcaCommandType hca_capability_commands[];
extern const HcaCommandType hca_page_commands[];
extern const HcaCommandType hca_port_commands[];
extern const HcaCommandType hca_doorbell_commands[];
extern const HcaCommandType hca_domain_commands[];
extern const HcaCommandType hca_eq_commands[];
extern const HcaCommandType hca_cq_commands[];
extern const HcaCommandType hca_key_commands[];
extern const HcaCommandType hca_paging_commands[];
extern const HcaCommandType hca_qp_commands[];
extern const HcaCommandType hca_raw_commands[];
extern const HcaCommandType hca_srq_commands[];
extern const HcaCommandType hca_vf_commands[];
extern const HcaCommandType hca_iwarp_commands[];
extern const HcaCommandType hca_counter_commands[];
extern const HcaCommandType hca_ethernet_commands[];

extern const HcaName hca_native_command_names[];

void hca_native_run(HcaCommand *command);

/* Also demands that what follows is zero. */
bool hca_command_input_ends(HcaCommand *command, uint64_t length);
/* These take the handle as the guest wrote it, and give NULL on failure. */
HcaObject *hca_command_object(HcaCommand *command, HcaKind kind, __le32 handle);
/* Also gives NULL for handle 0, which is no failure. */
HcaObject *hca_command_optional(HcaCommand *command, HcaKind kind,
                                __le32 handle);

/* For commands whose input or output is a struct hca_handle. */
__le32 hca_command_handle(const HcaCommand *command);
void hca_command_return_handle(HcaCommand *command, uint32_t handle);

#endif
