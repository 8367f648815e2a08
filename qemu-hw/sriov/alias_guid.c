/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registers and deletes the VFs' alias GUIDs, one SA request at a time. */
#include "sriov/alias_guid.h"

#include "function/function.h"
#include "mad/transaction.h"
#include "port/egress.h"

#include <inttypes.h>

/* Per VF, counting those that it has left to the device to end. */
#define MAX_MEMBERSHIPS 1024
/*
 * As long as a whole transaction, so that a refused VF does not flood the SA.
 */
#define RETRY_PERIOD (2 * HCA_SECOND)
#define UNKNOWN_GUID UINT64_MAX

typedef struct Alias {
    uint64_t held; /* what the administrator has in this entry */
    int64_t not_before;
    bool must_rejoin;
    bool warned;
    GArray *memberships; /* of HcaMembership */
    guint abandoned;     /* so many at the start are of an earlier life */
} Alias;

struct HcaAliases {
    HcaPort *port;
    HcaTransaction transaction; /* one at a time, for the alias `current` */
    unsigned current;
    uint64_t asked_for;
    HcaSoftTimer retry;
    Alias entries[HCA_MAX_FUNCTIONS]; /* by function, as is the GUID table */
};

static Alias *alias_of(const HcaVport *vport)
{
    return &vport->port->aliases->entries[vport->function->index];
}

static HcaMembership *membership_at(const Alias *alias, guint index)
{
    return &g_array_index(alias->memberships, HcaMembership, index);
}

static uint64_t wanted_guid(HcaAliases *aliases, unsigned index)
{
    const HcaVport *vport = hca_port_vport(aliases->port, index);

    return vport && vport->function->running ? vport->settings.guid : 0;
}

static void start_sa_request(HcaAliases *aliases, unsigned index)
{
    Alias *alias = &aliases->entries[index];
    uint8_t *request = aliases->transaction.request;

    if (alias->abandoned) {
        /* One kind at a time: naming one that it lacks would fail them all. */
        HcaMembership leave = *membership_at(alias, 0);

        leave.join_state &= -leave.join_state;
        hca_sa_leave_request(request, &leave);
    } else {
        aliases->asked_for = wanted_guid(aliases, index);
        alias->held = UNKNOWN_GUID;
        hca_sa_guid_request(request, aliases->port->ib->lid, index,
                            aliases->asked_for);
    }
    aliases->current = index;
    hca_transaction_start(&aliases->transaction);
}

/* Starts the next request, with the VFs in turn. */
static void start_next_request(HcaAliases *aliases)
{
    HcaAdapter *adapter = aliases->port->adapter;
    unsigned vfs = adapter->config.vfs;
    int64_t now = hca_now(adapter->machine);

    if (aliases->transaction.pending ||
        aliases->port->ib->state != HCA_PORT_ACTIVE) {
        return;
    }
    for (unsigned turn = 0; turn < vfs; turn++) {
        unsigned index = (aliases->current + turn) % vfs + 1;
        const Alias *alias = &aliases->entries[index];

        if (!alias->abandoned && alias->held == wanted_guid(aliases, index)) {
            continue;
        }
        if (alias->not_before <= now) {
            start_sa_request(aliases, index);
            return;
        }
        if (!hca_soft_timer_is_set(&aliases->retry)) {
            hca_soft_timer_set(&adapter->timers, &aliases->retry,
                               alias->not_before - now);
        }
    }
}

static void retry_due(HcaSoftTimer *timer)
{
    start_next_request(HCA_CONTAINER(timer, HcaAliases, retry));
}

static void send_request(HcaTransaction *transaction)
{
    HcaPort *port = HCA_CONTAINER(transaction, HcaAliases, transaction)->port;
    int pkey = hca_vport_find_pkey(hca_port_vport(port, 0), HCA_DEFAULT_PKEY);
    HcaPacket packet = {
        .sl = port->ib->sm_sl,
        .dlid = port->ib->sm_lid,
        .slid = port->ib->lid,
        .opcode = { .transport = HCA_TRANSPORT_UD,
                    .operation = HCA_OP_SEND,
                    .first = true,
                    .last = true },
        .pkey = port->ib->pkeys[MAX(pkey, 0)],
        .dest_qpn = 1,
        .source_qpn = 1,
        .qkey = HCA_GSI_QKEY,
        .payload = transaction->request,
        .length = HCA_MAD_BYTES,
    };

    hca_port_send_own(hca_egress_to(port, packet.dlid), &packet, NULL);
}

/* Any answer will do: a refusal says that it was no member. */
static void leave_answered(Alias *alias)
{
    HcaMembership *membership = membership_at(alias, 0);

    membership->join_state &= membership->join_state - 1;
    if (!membership->join_state) {
        g_array_remove_index(alias->memberships, 0);
        alias->abandoned--;
    }
}

/* Returns whether the entry now holds what was asked for. */
static bool guid_answered(HcaAliases *aliases, const uint8_t *reply)
{
    unsigned index = aliases->current;
    Alias *alias = &aliases->entries[index];
    HcaVport *vport = hca_port_vport(aliases->port, index);
    uint64_t guid = aliases->asked_for;

    /* A GUID that is in use elsewhere gets success, and an unchanged entry. */
    if (hca_get16(reply + HCA_MAD_STATUS) ||
        (guid && hca_sa_guid_of(reply, index) != guid)) {
        if (guid && !alias->warned) {
            alias->warned = true;
            hca_log(aliases->port->adapter->machine, HCA_LOG_GUEST,
                    "the subnet administrator refuses GUID 0x%016" PRIx64
                    " of VF %u: is it in use elsewhere?",
                    guid, index - 1);
        }
        return false;
    }
    alias->held = guid;
    if (guid && guid == wanted_guid(aliases, index)) {
        vport->registered = true;
        hca_vport_refresh(vport,
                          alias->must_rejoin ? HCA_CHANGED_REREGISTER : 0);
        alias->must_rejoin = false;
    }
    return true;
}

static void request_ended(HcaTransaction *transaction, const uint8_t *reply)
{
    HcaAliases *aliases = HCA_CONTAINER(transaction, HcaAliases, transaction);
    Alias *alias = &aliases->entries[aliases->current];
    uint16_t attribute = hca_get16(transaction->request + HCA_MAD_ATTRIBUTE);

    if (reply && attribute == HCA_ATTR_MEMBER_RECORD) {
        leave_answered(alias);
    } else if (!reply || !guid_answered(aliases, reply)) {
        alias->not_before = hca_now(transaction->machine) + RETRY_PERIOD;
    }
    start_next_request(aliases);
}

HcaAliases *hca_aliases_new(HcaPort *port)
{
    static const HcaTransactionOps ops = { send_request, request_ended };
    HcaAliases *aliases = g_new0(HcaAliases, 1);

    aliases->port = port;
    aliases->retry.expired = retry_due;
    hca_transaction_init(&aliases->transaction, port->adapter->machine, &ops,
                         (uint64_t)HCA_OWN_TRANSACTION << 56);
    for (unsigned i = 0; i < HCA_MAX_FUNCTIONS; i++) {
        aliases->entries[i].memberships =
            g_array_new(false, false, sizeof(HcaMembership));
    }
    return aliases;
}

void hca_aliases_free(HcaAliases *aliases)
{
    for (unsigned i = 0; i < HCA_MAX_FUNCTIONS; i++) {
        g_array_unref(aliases->entries[i].memberships);
    }
    hca_soft_timer_fini(&aliases->retry);
    hca_transaction_fini(&aliases->transaction);
    g_free(aliases);
}

void hca_aliases_port_changed(HcaPort *port, unsigned changes)
{
    HcaAliases *aliases = port->aliases;

    if (!(changes & ~(HCA_CHANGED_PKEYS | HCA_CHANGED_GIDS))) {
        return;
    }
    /* The administrator may be another one now, or may have forgotten. */
    hca_transaction_cancel(&aliases->transaction);
    for (unsigned index = 1; index <= port->adapter->config.vfs; index++) {
        Alias *alias = &aliases->entries[index];
        HcaVport *vport = hca_port_vport(port, index);

        alias->held = alias->held ? UNKNOWN_GUID : 0;
        alias->not_before = 0;
        if (vport) {
            vport->registered &= !(changes & HCA_CHANGED_FROM_ACTIVE);
            alias->must_rejoin = vport->registered;
        }
    }
    start_next_request(aliases);
}

void hca_aliases_take_reply(HcaPort *port, const HcaPacket *packet)
{
    if (packet->slid == port->ib->sm_lid) {
        hca_transaction_offer(&port->aliases->transaction, packet->payload);
    }
}

void hca_alias_renew(HcaVport *vport)
{
    Alias *alias;

    if (!vport->port->aliases) {
        return;
    }
    alias = alias_of(vport);
    vport->registered = false;
    alias->held = alias->held ? UNKNOWN_GUID : 0;
    alias->abandoned = alias->memberships->len;
    alias->not_before = 0;
    alias->must_rejoin = false;
    alias->warned = false;
    start_next_request(vport->port->aliases);
}

/* Among those of this life. Returns the array's length if there is none. */
static guint find_membership(const Alias *alias, const HcaGid *group)
{
    guint index = alias->abandoned;

    while (index < alias->memberships->len &&
           !hca_gids_equal(&membership_at(alias, index)->group, group)) {
        index++;
    }
    return index;
}

bool hca_alias_joins(HcaVport *vport, const HcaMembership *membership)
{
    Alias *alias = alias_of(vport);
    guint index = find_membership(alias, &membership->group);

    if (index < alias->memberships->len) {
        membership_at(alias, index)->join_state |= membership->join_state;
    } else if (index >= MAX_MEMBERSHIPS) {
        return false;
    } else if (membership->join_state) {
        g_array_append_vals(alias->memberships, membership, 1);
    }
    return true;
}

void hca_alias_left(HcaVport *vport, const HcaMembership *membership)
{
    Alias *alias = alias_of(vport);
    guint index = find_membership(alias, &membership->group);

    if (index < alias->memberships->len) {
        HcaMembership *noted = membership_at(alias, index);

        noted->join_state = membership->join_state;
        if (!noted->join_state) {
            g_array_remove_index_fast(alias->memberships, index);
        }
    }
}

static const HcaStateField membership_fields[] = {
    HCA_BYTES("group", HcaMembership, group),
    HCA_BYTES("member", HcaMembership, member),
    HCA_NUMBER("join_state", HcaMembership, join_state),
    { 0 },
};

static void save_memberships(HcaSaver *saver, void *owner)
{
    const Alias *alias = owner;

    for (guint i = 0; i < alias->memberships->len; i++) {
        hca_save_next(saver);
        hca_save_fields(saver, membership_fields, membership_at(alias, i));
    }
}

static bool load_membership(HcaLoader *loader, void *owner)
{
    HcaMembership membership = { 0 };

    hca_load_fields(loader, membership_fields, &membership);
    g_array_append_val(((Alias *)owner)->memberships, membership);
    return true;
}

static bool check_abandoned(HcaLoader *loader, void *owner)
{
    const Alias *alias = owner;

    return alias->abandoned <= alias->memberships->len;
}

static const HcaStateField alias_fields[] = {
    HCA_NUMBER("held", Alias, held),
    HCA_TIME("not_before", Alias, not_before),
    HCA_NUMBER("must_rejoin", Alias, must_rejoin),
    HCA_NUMBER("warned", Alias, warned),
    HCA_LIST("memberships", Alias, memberships, MAX_MEMBERSHIPS,
             save_memberships, load_membership),
    HCA_NUMBER("abandoned", Alias, abandoned),
    HCA_POST_LOAD(check_abandoned),
    { 0 },
};

static bool check_request(HcaLoader *loader, void *owner)
{
    const HcaAliases *aliases = owner;
    const HcaTransaction *transaction = &aliases->transaction;

    return !transaction->pending ||
           (aliases->current &&
            aliases->current <= aliases->port->adapter->config.vfs &&
            (aliases->entries[aliases->current].abandoned ||
             hca_get16(transaction->request + HCA_MAD_ATTRIBUTE) !=
                 HCA_ATTR_MEMBER_RECORD));
}

const HcaStateField hca_aliases_fields[] = {
    HCA_RECORDS("entries", HcaAliases, entries, alias_fields),
    HCA_RECORD("transaction", HcaAliases, transaction, hca_transaction_fields),
    HCA_UP_TO("current", HcaAliases, current, HCA_MAX_FUNCTIONS - 1),
    HCA_NUMBER("asked_for", HcaAliases, asked_for),
    HCA_POST_LOAD(check_request),
    HCA_TIMER("retry", HcaAliases, retry),
    HCA_REBUILT(HcaAliases, port),
    { 0 },
};
