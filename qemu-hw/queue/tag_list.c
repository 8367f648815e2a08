/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds, removes, finds and saves the tagged buffers of an SRQ. */
#include "queue/tag_list.h"

#include "function/snapshot.h"
#include "queue/qp.h"

size_t hca_tag_list_size(uint32_t entries)
{
    return entries ? sizeof(HcaTagList) + entries * sizeof(HcaTagEntry) : 0;
}

static HcaSrq *srq_of(const HcaQp *qp, const HcaTagOperation *operation)
{
    return (HcaSrq *)hca_object_find(qp->object.function, HCA_KIND_SRQ,
                                     operation->srq);
}

const char *hca_tags_check_operation(const HcaQp *qp, const HcaSendWork *work)
{
    const HcaSrq *srq = srq_of(qp, &work->tag);

    if (!srq || !srq->tags || srq->pd != qp->params.pd) {
        return "the QP's PD has no such SRQ with tag matching";
    }
    if (work->opcode != HCA_WORK_TAG_SYNC &&
        work->tag.index >= srq->tag_entries) {
        return "the index lies beyond the list";
    }
    if (work->opcode == HCA_WORK_TAG_ADD &&
        srq->tags->entries[work->tag.index].link.data) {
        return "the entry is still in the list";
    }
    return NULL;
}

static void append(HcaTagList *list, HcaTagEntry *entry)
{
    entry->link.data = entry;
    g_queue_push_tail_link(&list->listed, &entry->link);
}

uint16_t hca_tags_consume(HcaTagList *list, HcaTagEntry *entry)
{
    g_queue_unlink(&list->listed, &entry->link);
    entry->link.data = NULL;
    return (uint16_t)(entry - list->entries);
}

/* The dormant entries are always the last ones. */
static void wake_if_in_step(HcaTagList *list)
{
    for (GList *link = list->listed.tail;
         list->handled == list->unexpected && link &&
         ((HcaTagEntry *)link->data)->dormant;
         link = link->prev) {
        ((HcaTagEntry *)link->data)->dormant = false;
    }
}

static HcaTagEvent change_list(HcaTagList *list, const HcaSendWork *work)
{
    const HcaTagOperation *operation = &work->tag;
    HcaTagEntry *entry;

    if (work->opcode == HCA_WORK_TAG_SYNC) {
        return HCA_TAG_SYNCED;
    }
    entry = &list->entries[operation->index];
    if (work->opcode == HCA_WORK_TAG_ADD) {
        *entry = (HcaTagEntry){
            .tag = operation->tag,
            .mask = operation->mask,
            .buffer = operation->buffer,
            .dormant = true,
        };
        append(list, entry);
        list->next_index = operation->next_index;
        return HCA_TAG_ADDED;
    }
    if (!entry->link.data) {
        return HCA_TAG_NOT_REMOVED;
    }
    hca_tags_consume(list, entry);
    return HCA_TAG_REMOVED;
}

bool hca_tags_operate(HcaQp *qp, const HcaSendWork *work)
{
    HcaSrq *srq = srq_of(qp, &work->tag);
    HcaTagReport report = { .index = work->tag.index };
    HcaCompletion completion = {
        .srq = srq,
        .cookie = work->tag.cookie,
        .opcode = work->opcode,
        .tag = &report,
    };

    if (hca_tags_check_operation(qp, work)) {
        return false;
    }
    report.event = change_list(srq->tags, work);
    report.unexpected = srq->tags->unexpected;
    if (work->tag.syncs) {
        srq->tags->handled = work->tag.handled;
    }
    wake_if_in_step(srq->tags);
    if (work->tag.reports) {
        hca_qp_complete(qp, srq->cq, &completion);
    }
    return true;
}

HcaTagEntry *hca_tags_find(HcaTagList *list, uint64_t tag)
{
    for (GList *link = list->listed.head; link; link = link->next) {
        HcaTagEntry *entry = link->data;

        if (entry->dormant) {
            break;
        }
        if (!((entry->tag ^ tag) & entry->mask)) {
            return entry;
        }
    }
    return NULL;
}

static const HcaStateField entry_fields[] = {
    HCA_NUMBER("tag", HcaTagEntry, tag),
    HCA_NUMBER("mask", HcaTagEntry, mask),
    HCA_RECORD("buffer", HcaTagEntry, buffer, hca_sge_fields),
    HCA_NUMBER("dormant", HcaTagEntry, dormant),
    HCA_REBUILT(HcaTagEntry, link),
    { 0 },
};

static void save_entries(HcaSaver *saver, void *owner)
{
    HcaTagList *list = ((HcaSrq *)owner)->tags;

    for (GList *link = list->listed.head; link; link = link->next) {
        HcaTagEntry *entry = link->data;

        hca_save_next(saver);
        hca_save_number(saver, "index", (uint64_t)(entry - list->entries));
        hca_save_fields(saver, entry_fields, entry);
    }
}

static bool load_entry(HcaLoader *loader, void *owner)
{
    HcaSrq *srq = owner;
    HcaTagEntry *entry =
        &srq->tags
             ->entries[hca_load_number(loader, "index", srq->tag_entries - 1)];

    if (entry->link.data || !hca_load_fields(loader, entry_fields, entry)) {
        return false;
    }
    append(srq->tags, entry);
    return true;
}

static const HcaStateField list_fields[] = {
    HCA_NUMBER("unexpected_tags", HcaTagList, unexpected),
    HCA_NUMBER("handled_tags", HcaTagList, handled),
    HCA_NUMBER("next_tag_index", HcaTagList, next_index),
    HCA_BY_HOOK(HcaTagList, listed, entries),
    { 0 },
};

static const HcaStateField entries_fields[] = {
    HCA_COMPUTED_LIST("tags", HCA_MAX_TAGS, save_entries, load_entry),
    { 0 },
};

void hca_tag_list_save(HcaSaver *saver, void *srq)
{
    HcaTagList *list = ((HcaSrq *)srq)->tags;

    if (list) {
        hca_save_fields(saver, list_fields, list);
        hca_save_fields(saver, entries_fields, srq);
    }
}

bool hca_tag_list_load(HcaLoader *loader, void *srq)
{
    HcaTagList *list = ((HcaSrq *)srq)->tags;

    return !list || (hca_load_fields(loader, list_fields, list) &&
                     hca_load_fields(loader, entries_fields, srq));
}
