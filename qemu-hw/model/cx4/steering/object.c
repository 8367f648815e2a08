/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores and saves TISs, TIRs, RQTs, PSVs and the parts of flow tables. */
#include "model/cx4/steering/object.h"

#include "adapter/snapshot.h"
#include "function/snapshot.h"
#include "model/cx4/shared/owner.h"

static const HcaStateField domain_fields[] = {
    HCA_BY_HOOK(HcaCx4Object, object, kind),
    { 0 },
};

static const HcaStateField tis_fields[] = {
    HCA_BY_HOOK(HcaCx4Tis, base),
    HCA_NUMBER("domain", HcaCx4Tis, domain),
    { 0 },
};

static const HcaStateField tir_fields[] = {
    HCA_BY_HOOK(HcaCx4Tir, base),
    HCA_NUMBER("domain", HcaCx4Tir, domain),
    HCA_NUMBER("indirect", HcaCx4Tir, indirect),
    HCA_NUMBER("target", HcaCx4Tir, target),
    HCA_NUMBER("hears_own", HcaCx4Tir, hears_own),
    HCA_NUMBER("symmetric", HcaCx4Tir, symmetric),
    HCA_NUMBER("hashed", HcaCx4Tir, hashed),
    HCA_ARRAY("key", HcaCx4Tir, key),
    { 0 },
};

static const HcaStateField rqt_fields[] = {
    HCA_BY_HOOK(HcaCx4Rqt, base),
    HCA_UP_TO("capacity", HcaCx4Rqt, capacity, 1 << CX4_LOG_MAX_RQT_SIZE),
    HCA_BETWEEN("count", HcaCx4Rqt, count, 1, 1 << CX4_LOG_MAX_RQT_SIZE),
    HCA_ARRAY("queues", HcaCx4Rqt, queues),
    { 0 },
};

static const HcaStateField table_fields[] = {
    HCA_BY_HOOK(HcaCx4FlowTable, base),
    HCA_NUMBER("type", HcaCx4FlowTable, type),
    HCA_NUMBER("leaves_domain", HcaCx4FlowTable, leaves_domain),
    HCA_NUMBER("level", HcaCx4FlowTable, level),
    HCA_NUMBER("size", HcaCx4FlowTable, size),
    HCA_NUMBER("miss_table", HcaCx4FlowTable, miss_table),
    HCA_REBUILT(HcaCx4FlowTable, entries),
    { 0 },
};

static const HcaStateField group_fields[] = {
    HCA_BY_HOOK(HcaCx4FlowGroup, base),
    HCA_NUMBER("table", HcaCx4FlowGroup, table),
    HCA_NUMBER("first", HcaCx4FlowGroup, first),
    HCA_NUMBER("last", HcaCx4FlowGroup, last),
    HCA_ARRAY("mask", HcaCx4FlowGroup, mask),
    { 0 },
};

static const HcaStateField entry_fields[] = {
    HCA_BY_HOOK(HcaCx4FlowEntry, base),
    HCA_NUMBER("table", HcaCx4FlowEntry, table),
    HCA_NUMBER("group", HcaCx4FlowEntry, group),
    HCA_NUMBER("index", HcaCx4FlowEntry, index),
    HCA_NUMBER("tag", HcaCx4FlowEntry, tag),
    HCA_ARRAY("value", HcaCx4FlowEntry, value),
    HCA_ARRAY("mask", HcaCx4FlowEntry, mask),
    HCA_NUMBER("allows", HcaCx4FlowEntry, allows),
    HCA_NUMBER("pops", HcaCx4FlowEntry, pops),
    HCA_NUMBER("pushes", HcaCx4FlowEntry, pushes),
    HCA_NUMBER("pushed_tag", HcaCx4FlowEntry, pushed_tag),
    HCA_UP_TO("vport_count", HcaCx4FlowEntry, vport_count, HCA_UPLINK + 1),
    HCA_ARRAY("vports", HcaCx4FlowEntry, vports),
    HCA_UP_TO("count", HcaCx4FlowEntry, count, CX4_MAX_DESTINATIONS),
    HCA_ARRAY("destinations", HcaCx4FlowEntry, destinations),
    HCA_NUMBER("counter", HcaCx4FlowEntry, counter),
    { 0 },
};

static const HcaStateField counter_fields[] = {
    HCA_BY_HOOK(HcaCx4FlowCounter, base),
    HCA_INCLUDE(HcaCx4FlowCounter, count, hca_flow_count_fields),
    { 0 },
};

static const HcaStateField psv_fields[] = {
    HCA_BY_HOOK(HcaCx4Psv, base),
    HCA_NUMBER("pd", HcaCx4Psv, pd),
    HCA_NUMBER("key", HcaCx4Psv, key),
    { 0 },
};

static const struct {
    size_t size;
    const HcaStateField *fields;
} kinds[CX4_KINDS] = {
    [CX4_TRANSPORT_DOMAIN] = { sizeof(HcaCx4Object), domain_fields },
    [CX4_TIS] = { sizeof(HcaCx4Tis), tis_fields },
    [CX4_TIR] = { sizeof(HcaCx4Tir), tir_fields },
    [CX4_RQT] = { sizeof(HcaCx4Rqt), rqt_fields },
    [CX4_FLOW_TABLE] = { sizeof(HcaCx4FlowTable), table_fields },
    [CX4_FLOW_GROUP] = { sizeof(HcaCx4FlowGroup), group_fields },
    [CX4_FLOW_ENTRY] = { sizeof(HcaCx4FlowEntry), entry_fields },
    [CX4_FLOW_COUNTER] = { sizeof(HcaCx4FlowCounter), counter_fields },
    [CX4_PSV] = { sizeof(HcaCx4Psv), psv_fields },
};

static HcaResult add_object(HcaFunction *function, HcaCx4Object *object)
{
    HcaResult result =
        hca_object_add(function, &object->object, HCA_KIND_AUXILIARY,
                       kinds[object->kind].size + sizeof(GList));

    if (result != HCA_OK) {
        g_free(object);
    }
    return result;
}

void *hca_cx4_object_add(HcaCommand *command, const HcaCx4Object *wanted)
{
    HcaCx4Object *object;

    if (!hca_command_ok(command)) {
        return NULL;
    }
    object = g_memdup2(wanted, kinds[wanted->kind].size);
    if (!hca_command_result(command,
                            add_object(&command->host->function, object))) {
        return NULL;
    }
    hca_cx4_set_owner(command, &object->object, NULL);
    return object;
}

void hca_cx4_object_change(HcaCx4Object *object, const HcaCx4Object *changed)
{
    hca_cx4_release_references(&object->object);
    memcpy(object + 1, changed + 1, kinds[object->kind].size - sizeof(*object));
    hca_cx4_hold_references(&object->object);
}

HcaResult hca_cx4_object_destroy(HcaObject *object)
{
    if (((HcaCx4Object *)object)->kind == CX4_FLOW_TABLE) {
        g_list_free(((HcaCx4FlowTable *)object)->entries);
    }
    hca_object_remove(object);
    g_free(object);
    return HCA_OK;
}

void hca_cx4_object_destroy_unused(HcaCommand *command, void *object)
{
    if (hca_cx4_release_owner(command, object)) {
        hca_cx4_object_destroy(object);
    }
}

void *hca_cx4_object_find(HcaFunction *function, HcaCx4Kind kind,
                          uint32_t number)
{
    HcaCx4Object *object =
        (HcaCx4Object *)hca_object_find(function, HCA_KIND_AUXILIARY, number);

    return object && object->kind == kind ? object : NULL;
}

void *hca_cx4_command_object(HcaCommand *command, HcaCx4Kind kind,
                             uint32_t number)
{
    HcaObject *object =
        hca_cx4_object_find(&command->host->function, kind, number);

    return hca_command_exists(command, object) && object &&
                   hca_command_owns(command, object->owner)
               ? object
               : NULL;
}

static void save_object(HcaSaver *saver, void *owner)
{
    HcaCx4Kind kind = ((HcaCx4Object *)owner)->kind;

    hca_save_number(saver, "kind", kind);
    hca_save_fields(saver, kinds[kind].fields, owner);
}

static void save_objects(HcaSaver *saver, void *owner)
{
    static const HcaStateField fields[] = { HCA_ON_SAVE(save_object), { 0 } };

    hca_save_objects(saver, HCA_KIND_AUXILIARY, fields);
}

static bool load_object(HcaLoader *loader, void *owner)
{
    HcaCx4Kind kind =
        (HcaCx4Kind)hca_load_number(loader, "kind", CX4_KINDS - 1);
    HcaCx4Object *object = g_malloc0(kinds[kind].size);

    object->kind = kind;
    if (!hca_load_fields(loader, kinds[kind].fields, object) ||
        !hca_load_handle(loader, HCA_KIND_AUXILIARY)) {
        g_free(object);
        return false;
    }
    return hca_load_result(loader, add_object(hca_load_scope(loader), object));
}

const HcaStateField hca_cx4_objects_fields[] = {
    HCA_COMPUTED_LIST("objects", HCA_MAX_SAVED_OBJECTS, save_objects,
                      load_object),
    { 0 },
};
