/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Records each object's user context, and counts the references to it. */
#include "model/cx4/shared/owner.h"

#include "adapter/snapshot.h"
#include "model/cx4/queue/qp.h"
#include "model/cx4/steering/object.h"

/* Those that a user context can own. */
static const HcaKind ownable[] = {
    HCA_KIND_PD,     HCA_KIND_XRCD, HCA_KIND_CQ,        HCA_KIND_SRQ,
    HCA_KIND_REGION, HCA_KIND_QP,   HCA_KIND_AUXILIARY, HCA_KIND_USER_MEMORY,
};

/* In a saved state, a number may name what is gone. */
static void count_user(HcaObject *used, int change)
{
    if (used && (change > 0 || used->users)) {
        used->users += (uint32_t)change;
    }
}

static void count_by_handle(HcaFunction *function, HcaKind kind,
                            uint32_t handle, int change)
{
    count_user(hca_object_find(function, kind, handle), change);
}

static void count_auxiliary(HcaFunction *function, uint32_t handle, int change)
{
    count_by_handle(function, HCA_KIND_AUXILIARY, handle, change);
}

static void count_rq(HcaFunction *function, uint32_t number, int change)
{
    HcaCx4Qp *qp = hca_cx4_find_qp(function, number);

    count_user(qp && qp->role == CX4_ROLE_RQ ? &qp->base.core.object : NULL,
               change);
}

static void count_steering_references(const HcaCx4Object *object, int change)
{
    HcaFunction *function = object->object.function;
    const HcaCx4Tir *tir = (const HcaCx4Tir *)object;
    const HcaCx4Rqt *rqt = (const HcaCx4Rqt *)object;
    const HcaCx4FlowEntry *entry = (const HcaCx4FlowEntry *)object;

    switch (object->kind) {
    case CX4_TIS:
        count_auxiliary(function, ((const HcaCx4Tis *)object)->domain, change);
        break;
    case CX4_TIR:
        count_auxiliary(function, tir->domain, change);
        (tir->indirect ? count_auxiliary : count_rq)(function, tir->target,
                                                     change);
        break;
    case CX4_RQT:
        for (uint32_t i = 0; i < rqt->count; i++) {
            count_rq(function, rqt->queues[i], change);
        }
        break;
    case CX4_FLOW_TABLE:
        count_auxiliary(function, ((const HcaCx4FlowTable *)object)->miss_table,
                        change);
        break;
    case CX4_FLOW_GROUP:
        count_auxiliary(function, ((const HcaCx4FlowGroup *)object)->table,
                        change);
        break;
    case CX4_FLOW_ENTRY:
        count_auxiliary(function, entry->table, change);
        count_auxiliary(function, entry->group, change);
        count_auxiliary(function, entry->counter, change);
        for (uint32_t i = 0; i < entry->count; i++) {
            count_auxiliary(function, entry->destinations[i], change);
        }
        break;
    default:
        break;
    }
}

static void count_references(HcaObject *object, int change)
{
    hca_cx4(hca_host_of(object))->setup.context_objects[object->owner] +=
        (uint32_t)change;
    for (size_t i = 0; i < G_N_ELEMENTS(object->user_memories); i++) {
        count_by_handle(object->function, HCA_KIND_USER_MEMORY,
                        object->user_memories[i], change);
    }
    if (object->kind == HCA_KIND_AUXILIARY) {
        count_steering_references((HcaCx4Object *)object, change);
    } else if (object->kind == HCA_KIND_QP) {
        count_auxiliary(object->function, hca_cx4_qp(object)->tis, change);
    }
}

void hca_cx4_hold_references(HcaObject *object)
{
    count_references(object, 1);
}

void hca_cx4_release_references(HcaObject *object)
{
    count_references(object, -1);
}

void hca_cx4_set_owner(HcaCommand *command, HcaObject *object,
                       const uint32_t *umems)
{
    object->owner = command->user;
    if (umems) {
        memcpy(object->user_memories, umems, sizeof(object->user_memories));
    }
    hca_cx4_hold_references(object);
    hca_cx4_return_number(command, object->kind == HCA_KIND_QP ||
                                           object->kind == HCA_KIND_SPECIAL_QP
                                       ? hca_cx4_qp(object)->base.core.qpn
                                       : object->handle);
}

void hca_cx4_set_owner_by_handle(HcaCommand *command, HcaKind kind,
                                 uint32_t handle, const uint32_t *umems)
{
    if (handle) {
        hca_cx4_set_owner(
            command, hca_object_find(&command->host->function, kind, handle),
            umems);
    }
}

bool hca_cx4_release_owner(HcaCommand *command, HcaObject *object)
{
    if (!object || !hca_command_unused(command, object->users)) {
        return false;
    }
    hca_cx4_release_references(object);
    return true;
}

void hca_cx4_forget_references(HcaFunction *function)
{
    static const HcaKind counted_here[] = { HCA_KIND_QP, HCA_KIND_AUXILIARY,
                                            HCA_KIND_USER_MEMORY };

    for (size_t i = 0; i < G_N_ELEMENTS(counted_here); i++) {
        g_autoptr(GList) objects = hca_object_list(function, counted_here[i]);

        for (GList *link = objects; link; link = link->next) {
            ((HcaObject *)link->data)->users = 0;
        }
    }
}

static void save_owners(HcaSaver *saver, void *owner)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ownable); i++) {
        g_autoptr(GList) objects =
            hca_object_list_sorted(hca_save_scope(saver), ownable[i]);

        for (GList *link = objects; link; link = link->next) {
            const HcaObject *object = link->data;

            if (object->owner || !hca_is_zero(object->user_memories,
                                              sizeof(object->user_memories))) {
                hca_save_next(saver);
                hca_save_number(saver, "kind", ownable[i]);
                hca_save_number(saver, "handle", object->handle);
                hca_save_number(saver, "owner", object->owner);
                hca_save_array(saver, "umems", object->user_memories,
                               G_N_ELEMENTS(object->user_memories),
                               sizeof(uint32_t));
            }
        }
    }
}

static bool load_owner(HcaLoader *loader, void *owner)
{
    const HcaCx4Setup *setup = &((HcaCx4 *)owner)->setup;
    HcaKind kind = (HcaKind)hca_load_number(loader, "kind", HCA_KINDS - 1);
    HcaObject *object = hca_object_find(
        hca_load_scope(loader), kind,
        (uint32_t)hca_load_number(loader, "handle", UINT32_MAX));

    if (!object) {
        return false;
    }
    object->owner = (uint16_t)hca_load_number(
        loader, "owner", G_N_ELEMENTS(setup->contexts) - 1);
    return hca_load_array(loader, "umems", object->user_memories,
                          G_N_ELEMENTS(object->user_memories),
                          sizeof(uint32_t)) &&
           (!object->owner || setup->contexts[object->owner]);
}

static bool hold_all_references(HcaLoader *loader, void *owner)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ownable); i++) {
        g_autoptr(GList) objects =
            hca_object_list(hca_load_scope(loader), ownable[i]);

        for (GList *link = objects; link; link = link->next) {
            hca_cx4_hold_references(link->data);
        }
    }
    return true;
}

const HcaStateField hca_cx4_owners_fields[] = {
    HCA_COMPUTED_LIST("owners", HCA_MAX_SAVED_OBJECTS, save_owners, load_owner),
    HCA_POST_LOAD(hold_all_references),
    { 0 },
};
