/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands on an InfiniBand port, as each function sees it. */
#include "model/cx4/shared/command.h"

#include "mad/mad.h"
#include "sriov/vf.h"

#define CONTEXT_END 0x80 /* of the part that is used */
#define INDEX CX4_FIELD(0x70, 16)
#define ALL_ENTRIES 0xffff
#define IS_SM (1U << 1)
#define IGNORE_MKEY 1

/* In the context. */
enum {
    CHANGES = CX4_FIELD(0x000, 32),
    HAS_SMI = CX4_FIELD(0x101, 1),
    PHYSICAL_STATE = CX4_FIELD(0x110, 4),
    POLICY = CX4_FIELD(0x114, 4),
    PORT_STATE = CX4_FIELD(0x118, 4),
    VPORT_STATE = CX4_FIELD(0x11c, 4),
    SYSTEM_IMAGE_GUID = CX4_FIELD(0x140, 64),
    PORT_GUID = CX4_FIELD(0x180, 64),
    NODE_GUID = CX4_FIELD(0x1c0, 64),
    CAPABILITIES = CX4_FIELD(0x200, 32),
    CHANGED_CAPABILITIES = CX4_FIELD(0x220, 32),
    CAPABILITIES2 = CX4_FIELD(0x240, 32),
    LID = CX4_FIELD(0x300, 16),
    INIT_TYPE_REPLY = CX4_FIELD(0x314, 4),
    LMC = CX4_FIELD(0x318, 3),
    SUBNET_TIMEOUT = CX4_FIELD(0x31b, 5),
    SM_LID = CX4_FIELD(0x320, 16),
    SM_SL = CX4_FIELD(0x330, 4),
    QKEY_VIOLATIONS = CX4_FIELD(0x340, 16),
    PKEY_VIOLATIONS = CX4_FIELD(0x350, 16),
};

enum {
    CHANGE_PORT_GUID = 1 << 0,
    CHANGE_NODE_GUID = 1 << 1,
    CHANGE_POLICY = 1 << 2,
};

/*
 * The capability bits that a VF sets are kept for it alone, and exclude IsSM.
 */
static uint32_t *vf_capability_mask(const HcaVport *vf)
{
    return &hca_cx4(hca_function_host(vf->function))->setup.port_capabilities;
}

static uint32_t changeable_capabilities(const HcaVport *vport)
{
    return HCA_PORT_SOFTWARE_CAPABILITIES &
           ~(hca_is_vf(vport->function) ? IS_SM : 0);
}

static uint32_t capabilities_of(const HcaVport *vport)
{
    uint32_t mask = vport->port->ib->capability_mask;

    return hca_is_vf(vport->function)
               ? (mask & ~HCA_PORT_SOFTWARE_CAPABILITIES) |
                     *vf_capability_mask(vport)
               : mask;
}

static void query_context(HcaCommand *command)
{
    const HcaVport *vport = hca_cx4_command_vport(command);
    uint8_t *context = hca_cx4_output(command, CX4_HEADER);
    const HcaNodePort *ib;
    bool virtual;

    if (!vport) {
        return;
    }
    hca_cx4_port_was_read(command->host);
    ib = vport->port->ib;
    virtual = hca_is_vf(vport->function);
    cx4_put(context, HAS_SMI, !virtual);
    cx4_put(context, PHYSICAL_STATE, ib->physical_state);
    cx4_put(context, POLICY, hca_cx4_link_policies[vport->settings.link]);
    cx4_put(context, PORT_STATE, ib->state);
    cx4_put(context, VPORT_STATE, hca_vport_state(vport));
    cx4_put64(context, SYSTEM_IMAGE_GUID, ib->node->system_image_guid);
    cx4_put64(context, PORT_GUID, hca_vport_guid(vport, 0));
    cx4_put64(context, NODE_GUID, vport->function->settings.node_guid);
    cx4_put(context, CAPABILITIES, capabilities_of(vport));
    cx4_put(context, CHANGED_CAPABILITIES, changeable_capabilities(vport));
    cx4_put(context, CAPABILITIES2, ib->capability_mask2);
    cx4_put(context, LID, ib->lid);
    cx4_put(context, INIT_TYPE_REPLY, ib->init_type_reply);
    cx4_put(context, LMC, ib->lmc);
    cx4_put(context, SUBNET_TIMEOUT, ib->subnet_timeout);
    cx4_put(context, SM_LID, ib->sm_lid);
    cx4_put(context, SM_SL, ib->sm_sl);
    cx4_put(context, QKEY_VIOLATIONS, ib->qkey_violations);
    cx4_put(context, PKEY_VIOLATIONS, ib->pkey_violations);
}

static void configure_vf(HcaCommand *command, HcaVport *vport,
                         const uint8_t *context)
{
    HcaFunctionSettings of_function = vport->function->settings;
    HcaVportSettings of_vport = vport->settings;
    uint32_t changes = cx4_get(context, CHANGES);

    if (changes & CHANGE_PORT_GUID) {
        of_vport.guid = cx4_get64(context, PORT_GUID);
    }
    if (changes & CHANGE_NODE_GUID) {
        of_function.node_guid = cx4_get64(context, NODE_GUID);
    }
    if (changes & CHANGE_POLICY) {
        of_vport.link =
            hca_cx4_decode_link_policy(command, cx4_get(context, POLICY));
    }
    if (hca_command_privileged(command) &&
        hca_cx4_in_range(
            command, hca_is_vf(vport->function) && changes < 2 * CHANGE_POLICY,
            "field_select")) {
        hca_command_result(command,
                           hca_vf_configure(vport, &of_function, &of_vport));
    }
}

static void modify_context(HcaCommand *command)
{
    const uint8_t *context = hca_cx4_input(command, CX4_HEADER);
    uint32_t changed = cx4_get(context, CHANGED_CAPABILITIES);
    uint32_t set = cx4_get(context, CAPABILITIES) & changed;
    HcaVport *vport = hca_cx4_command_vport(command);

    if (!vport ||
        !hca_cx4_in_range(command, !(changed & ~changeable_capabilities(vport)),
                          "cap_mask1_field_select")) {
        return;
    }
    if (cx4_get(context, CHANGES)) {
        configure_vf(command, vport, context);
    }
    if (!changed || !hca_command_ok(command)) {
        return;
    }
    if (hca_is_vf(vport->function)) {
        *vf_capability_mask(vport) =
            (*vf_capability_mask(vport) & ~changed) | set;
    } else {
        hca_port_set_capability_mask(vport->port->ib,
                                     (capabilities_of(vport) & ~changed) | set);
    }
}

/* The card's tables may be longer than the function's. The rest is empty. */
typedef struct Table {
    unsigned entries;
    size_t entry_size;
    void (*read)(const HcaVport *vport, unsigned index, uint8_t *entry);
} Table;

static unsigned query_table(HcaCommand *command, const Table *table)
{
    const HcaVport *vport = hca_cx4_command_vport(command);
    unsigned index = cx4_get(command->input, INDEX);
    unsigned count = index == ALL_ENTRIES ? table->entries : 1;
    unsigned first = index == ALL_ENTRIES ? 0 : index;

    if (hca_cx4_in_range(command, first < table->entries, "the index") &&
        hca_command_check_output_length(
            command, CX4_HEADER + count * table->entry_size)) {
        for (unsigned i = 0; i < count; i++) {
            table->read(
                vport, first + i,
                hca_cx4_output(command, CX4_HEADER + i * table->entry_size));
        }
    }
    return count;
}

static void read_gid(const HcaVport *vport, unsigned index, uint8_t *entry)
{
    HcaGid gid = { 0 };

    if (index < hca_vport_gids(vport)) {
        hca_vport_gid(vport, index, &gid);
    }
    /* Without the first, a VF that has no GUID would get no interface. */
    if (!index || hca_get64(gid.raw + sizeof(uint64_t))) {
        memcpy(entry, &gid, sizeof(gid));
    }
}

static void query_gid(HcaCommand *command)
{
    static const Table gids = { CX4_GIDS, sizeof(HcaGid), read_gid };

    cx4_put(command->output, CX4_FIELD(0x60, 16), query_table(command, &gids));
    if (hca_command_ok(command) &&
        cx4_get(command->input, INDEX) == CX4_GIDS - 1) {
        hca_cx4_gids_were_read(command->host);
    }
}

static void read_pkey(const HcaVport *vport, unsigned index, uint8_t *entry)
{
    if (index < hca_function_pkeys(vport->function)) {
        hca_put32(entry, hca_vport_pkey(vport, index));
    }
}

static void query_pkey(HcaCommand *command)
{
    static const Table pkeys = { HCA_PORT_PKEYS, sizeof(uint32_t), read_pkey };

    query_table(command, &pkeys);
}

/* The driver takes whatever comes back for the reply. */
static void process_mad(HcaCommand *command)
{
    enum {
        SLID = CX4_FIELD(0x40, 16),
        PORT = CX4_FIELD(0x58, 8),
    };
    uint8_t *mad = hca_cx4_output(command, CX4_HEADER);
    HcaPort *port = hca_cx4_vport(command->host)->port;
    HcaMadOutcome outcome = HCA_MAD_FOR_SOFTWARE;

    if (!hca_command_privileged(command) ||
        !hca_cx4_in_range(command, cx4_get(command->input, PORT) == 1,
                          "port")) {
        return;
    }
    memcpy(mad, hca_cx4_input(command, CX4_HEADER), HCA_MAD_BYTES);
    if (!hca_port_is_ethernet(port) || !hca_mad_is_smp(mad)) {
        outcome = hca_port_process_mad(
            port->ib, mad, (uint16_t)cx4_get(command->input, SLID),
            cx4_get(command->input, CX4_MODIFIER) & IGNORE_MKEY);
    }
    if (outcome == HCA_MAD_FOR_SOFTWARE) {
        hca_mad_make_reply(mad, HCA_MAD_BAD_ATTRIBUTE);
    } else if (outcome == HCA_MAD_HANDLED) {
        /* A request with the wrong M_Key must get no reply. */
        hca_cx4_in_range(command, !hca_mad_is_get_or_set(mad), "the M_Key");
    }
}

const HcaCx4Command hca_cx4_vport_commands[] = {
    { CX4_USER_RUNS(QUERY_HCA_VPORT_CONTEXT, query_context),
      .only = CX4_ONLY_INFINIBAND, .output = CONTEXT_END },
    { CX4_RUNS(MODIFY_HCA_VPORT_CONTEXT, modify_context),
      .only = CX4_ONLY_INFINIBAND, .input = CONTEXT_END },
    { CX4_RUNS(QUERY_HCA_VPORT_GID, query_gid), .only = CX4_ONLY_INFINIBAND,
      .input = CX4_HEADER },
    { CX4_RUNS(QUERY_HCA_VPORT_PKEY, query_pkey), .input = CX4_HEADER },
    { CX4_RUNS(MAD_IFC, process_mad), .input = CX4_HEADER + HCA_MAD_BYTES,
      .output = CX4_HEADER + HCA_MAD_BYTES },
    { 0 },
};
