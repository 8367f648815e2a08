/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An SRQ's list of tagged buffers, in the order in which they were added. Send
 * requests change it, and each tagged message takes the first that it matches.
 */
#ifndef HCA_QUEUE_TAG_LIST_H
#define HCA_QUEUE_TAG_LIST_H

#include "base/snapshot.h"
#include "queue/srq.h"

typedef struct HcaTagEntry {
    GList link; /* has no data while the entry is not in the list */
    uint64_t tag;
    uint64_t mask;
    HcaSge buffer;
    /*
     * It was added while software had yet to see an unexpected message, which
     * may be the one that it is for. So it matches nothing until software has.
     */
    bool dormant;
} HcaTagEntry;

struct HcaTagList {
    GQueue listed;
    uint16_t unexpected; /* messages that matched nothing */
    uint16_t handled;    /* those of them that software says it has seen */
    uint16_t next_index;
    HcaTagEntry entries[];
};

size_t hca_tag_list_size(uint32_t entries);
/* NULL if the QP may carry out this request; otherwise why not. */
const char *hca_tags_check_operation(const HcaQp *qp, const HcaSendWork *work);
bool hca_tags_operate(HcaQp *qp, const HcaSendWork *work);

/* NULL if no entry is for this tag. */
HcaTagEntry *hca_tags_find(HcaTagList *list, uint64_t tag);
/* Takes it out of the list, and returns its index. */
uint16_t hca_tags_consume(HcaTagList *list, HcaTagEntry *entry);

/* `srq` is an HcaSrq, with or without a list. */
void hca_tag_list_save(HcaSaver *saver, void *srq);
bool hca_tag_list_load(HcaLoader *loader, void *srq);

#endif
