/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Registered memory. Each region starts with a pattern of its own. When the
 * test ends, every byte of its pages must be as it was, apart from those that
 * assert_holds() has seen.
 */
#ifndef HCA_QTEST_REGION_H
#define HCA_QTEST_REGION_H

#include "card.h"

#define ACCESS_REMOTE                                   \
    (HCA_ACCESS_REMOTE_WRITE | HCA_ACCESS_REMOTE_READ | \
     HCA_ACCESS_REMOTE_ATOMIC)
#define ACCESS_FLUSH (HCA_ACCESS_FLUSH_GLOBAL | HCA_ACCESS_FLUSH_PERSISTENT)
#define ACCESS_ALL (HCA_ACCESS_LOCAL_WRITE | ACCESS_REMOTE)

typedef struct Region {
    Card *card;
    struct hca_key_context *input; /* with an entry for each page */
    uint8_t *data;
    uint64_t iova; /* of data[0]; never its DMA address */
    uint32_t handle;
    uint32_t key;

    uint8_t *pages;
    uint8_t *expected; /* what the pages should hold */
    size_t pages_size;
} Region;

/* An HCA_KEY_PAGED region that starts within a 4 KiB page. */
Region *region_prepare(Card *card, size_t length, uint32_t access);
Region *region_prepare_paged(Card *card, size_t length, uint32_t access,
                             unsigned log_page_size, uint32_t first_byte);
uint8_t region_create(Region *region);
Region *region_new(Card *card, size_t length, uint32_t access);
size_t key_input_length(const struct hca_key_context *input);

/* Creates a key of any type, and stores it with its key byte. */
uint8_t key_create(Card *card, const struct hca_key_context *input,
                   uint32_t *key);

struct hca_sge sge(const Region *region, size_t offset, uint32_t length);
struct hca_wqe_remote remote(const Region *region, size_t offset);

void region_write(Region *region, size_t offset, const void *bytes,
                  size_t length);
void assert_holds(Region *region, size_t offset, const void *bytes,
                  size_t length);
/* For bytes that the specification leaves undefined. */
void region_ignore(Region *region, size_t offset, size_t length);
/* Makes the final check now. */
void assert_unchanged(Region *region);

#endif
