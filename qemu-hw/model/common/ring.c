/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks and saves rings, and does the DMA of entries and doorbell records. */
#include "model/common/ring.h"

#include "model/common/host.h"
#include "model/common/snapshot.h"

#include <stdatomic.h>

bool hca_ring_require(HcaCommand *command, bool condition,
                      const char *complaint)
{
    return hca_command_require(command, condition, HCA_CMD_STAT_BAD_PARAMETER,
                               HCA_RULE_RING_LAYOUT, complaint);
}

uint32_t hca_ring_pages_needed(const HcaRing *ring)
{
    uint64_t end =
        ring->offset + (1ULL << (ring->log_entries + ring->log_stride));

    return (uint32_t)((end - 1) >> ring->log_page_size) + 1;
}

bool hca_ring_check_sizes(const HcaRing *ring, HcaCommand *command,
                          const HcaRingLimits *limits)
{
    return hca_ring_require(command,
                            ring->log_stride >= limits->min_log_stride &&
                                ring->log_stride <= limits->max_log_stride &&
                                ring->log_page_size >= HCA_LOG_PAGE_SIZE &&
                                ring->log_page_size <= HCA_MAX_LOG_PAGE_SIZE,
                            "a ring's stride or page size is out of range") &&
           hca_command_check(command,
                             ring->log_entries <= limits->max_log_entries,
                             HCA_CMD_STAT_BAD_PARAMETER);
}

bool hca_ring_check_pages(const HcaRing *ring, HcaCommand *command)
{
    bool fit = ring->page_count == hca_ring_pages_needed(ring);

    for (uint32_t i = 0; fit && i < ring->page_count; i++) {
        fit = ring->pages[i] % (1U << ring->log_page_size) == 0;
    }
    return hca_ring_require(
        command, fit, "a ring's pages are misaligned, too few or too many");
}

void hca_ring_fini(HcaRing *ring)
{
    g_free(ring->pages);
    *ring = (HcaRing){ 0 };
}

bool hca_ring_replace(HcaRing *old, HcaRing *ring, HcaCommand *command,
                      HcaObject *object)
{
    size_t charge = object->charge - hca_ring_size(old) + hca_ring_size(ring);

    if (!hca_command_result(
            command,
            hca_function_charge(object->function, object->charge, charge))) {
        return false;
    }
    object->charge = charge;
    hca_ring_fini(old);
    *old = *ring;
    *ring = (HcaRing){ 0 };
    return true;
}

bool hca_doorbell_record_read(HcaHost *host, uint64_t address, uint8_t word[4])
{
    if (!hca_host_read(host, address, word, 4)) {
        hca_rule_broken(host, HCA_RULE_DMA_REACH,
                        "the doorbell record at 0x%" G_GINT64_MODIFIER "x",
                        address);
        return false;
    }
    atomic_thread_fence(memory_order_acquire);
    return true;
}

bool hca_ring_publish(HcaHost *host, uint64_t address, const void *entry,
                      size_t length)
{
    if (!hca_host_write(host, address, entry, length)) {
        hca_rule_broken(host, HCA_RULE_DMA_REACH,
                        "the CQ or EQ entry at 0x%" G_GINT64_MODIFIER "x",
                        address);
        return false;
    }
    return true;
}

bool hca_ring_fits_limits(const HcaRing *ring, const HcaRingLimits *limits)
{
    return ring->pages && ring->log_stride >= limits->min_log_stride &&
           ring->log_stride <= limits->max_log_stride &&
           ring->log_entries <= limits->max_log_entries;
}

static void save_pages(HcaSaver *saver, void *owner)
{
    const HcaRing *ring = owner;

    hca_save_array(saver, "addresses", ring->pages, ring->page_count,
                   sizeof(*ring->pages));
}

static bool load_pages(HcaLoader *loader, void *owner)
{
    HcaRing *ring = owner;

    if (ring->log_page_size < HCA_LOG_PAGE_SIZE) {
        return !ring->log_page_size && !ring->log_entries && !ring->log_stride;
    }
    if (ring->offset >> ring->log_page_size) {
        return false;
    }
    ring->page_count = hca_ring_pages_needed(ring);
    ring->pages = g_new0(uint64_t, ring->page_count);
    return hca_load_array(loader, "addresses", ring->pages, ring->page_count,
                          sizeof(*ring->pages));
}

const HcaStateField hca_ring_fields[] = {
    HCA_UP_TO("log_page_size", HcaRing, log_page_size, HCA_MAX_LOG_PAGE_SIZE),
    HCA_UP_TO("log_entries", HcaRing, log_entries, HCA_LOG_MAX_EQES),
    HCA_UP_TO("log_stride", HcaRing, log_stride, HCA_MAX_LOG_STRIDE),
    HCA_UP_TO("offset", HcaRing, offset, (1U << HCA_MAX_LOG_PAGE_SIZE) - 1),
    HCA_CUSTOM("pages", HcaRing, pages, save_pages, load_pages),
    HCA_REBUILT(HcaRing, page_count),
    { 0 },
};
