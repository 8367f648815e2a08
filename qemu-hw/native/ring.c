/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/ring.h"

#include "native/state.h"
#include "native/snapshot.h"

#include <stdatomic.h>

uint64_t hca_ring_input_length(const struct hca_ring *layout, uint64_t size)
{
    return size + (uint64_t)hca_le32(layout->pages) * sizeof(__le64);
}

static bool layout_holds(HcaCommand *command, bool condition,
                         const char *complaint)
{
    return hca_command_demand(command, condition, HCA_STATUS_BAD_PARAMETER,
                              HCA_RULE_RING_LAYOUT, complaint);
}

static bool sizes_are_defined(const struct hca_ring *layout,
                              const HcaRingLimits *limits)
{
    return layout->log_stride >= limits->min_log_stride &&
           layout->log_stride <= limits->max_log_stride &&
           layout->log_page_size >= HCA_LOG_PAGE_SIZE &&
           layout->log_page_size <= HCA_MAX_LOG_PAGE_SIZE;
}

static bool pages_fit(const struct hca_ring *layout, const __le64 *addresses)
{
    int log_pages =
        layout->log_entries + layout->log_stride - layout->log_page_size;
    uint32_t count = 1U << MAX(log_pages, 0);

    if (hca_le32(layout->pages) != count) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (hca_le64(addresses[i]) % (1U << layout->log_page_size)) {
            return false;
        }
    }
    return true;
}

bool hca_ring_init(HcaRing *ring, HcaCommand *command,
                   const struct hca_ring *layout, const __le64 *addresses,
                   const HcaRingLimits *limits)
{
    uint32_t count = hca_le32(layout->pages);

    if (!hca_command_reserved(command, !layout->reserved) ||
        !layout_holds(command, sizes_are_defined(layout, limits),
                      "a ring's stride or page size is out of range") ||
        !hca_command_check(command,
                           layout->log_entries <= limits->max_log_entries,
                           HCA_STATUS_BAD_PARAMETER) ||
        !layout_holds(command, pages_fit(layout, addresses),
                      "a ring's pages are misaligned, too few or too many")) {
        return false;
    }
    *ring = (HcaRing){
        .pages = g_new(uint64_t, count),
        .page_count = count,
        .log_page_size = layout->log_page_size,
        .log_entries = layout->log_entries,
        .log_stride = layout->log_stride,
    };
    for (uint32_t i = 0; i < count; i++) {
        ring->pages[i] = hca_le64(addresses[i]);
    }
    return true;
}

bool hca_ring_init_resized(HcaRing *ring, HcaCommand *command,
                           const HcaRing *old, uint8_t max_log_entries)
{
    const struct hca_resize_ring *input = command->input;
    HcaRingLimits limits = { old->log_stride, old->log_stride,
                             max_log_entries };

    return hca_command_input_ends(
               command, hca_ring_input_length(&input->ring, sizeof(*input))) &&
           hca_ring_init(ring, command, &input->ring, input->addresses,
                         &limits);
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

uint64_t hca_command_record(HcaCommand *command, __le64 address)
{
    layout_holds(command,
                 hca_le64(address) % sizeof(struct hca_doorbell_record) == 0,
                 "its doorbell record is misaligned");
    return hca_le64(address);
}

bool hca_record_read(HcaNative *native, uint64_t address, uint32_t *count)
{
    __le32 value;

    if (!hca_native_read(native, address, &value, sizeof(value))) {
        hca_rule_broken(native, HCA_RULE_DMA_REACH,
                        "the doorbell record at 0x%" G_GINT64_MODIFIER "x",
                        address);
        return false;
    }
    atomic_thread_fence(memory_order_acquire);
    *count = hca_le32(value);
    return true;
}

bool hca_ring_produce(HcaNative *native, const HcaRing *ring, uint32_t count,
                      void *entry)
{
    uint64_t address = hca_ring_address(ring, count);
    uint32_t stride = hca_ring_stride(ring);
    uint8_t *owner = (uint8_t *)entry + stride - 1;

    *owner = HCA_ENTRY_VALID |
             (count & hca_ring_entries(ring) ? HCA_ENTRY_PHASE : 0);
    if (!hca_native_publish(native, address, entry, stride)) {
        hca_rule_broken(native, HCA_RULE_DMA_REACH,
                        "the CQ or EQ entry at 0x%" G_GINT64_MODIFIER "x",
                        address);
        return false;
    }
    return true;
}

bool hca_ring_is_within(const HcaRing *ring, const HcaRingLimits *limits)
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
    int log_pages = ring->log_entries + ring->log_stride - ring->log_page_size;

    if (ring->log_page_size < HCA_LOG_PAGE_SIZE) {
        return !ring->log_page_size && !ring->log_entries && !ring->log_stride;
    }
    ring->page_count = 1U << MAX(log_pages, 0);
    ring->pages = g_new0(uint64_t, ring->page_count);
    return hca_load_array(loader, "addresses", ring->pages, ring->page_count,
                          sizeof(*ring->pages));
}

const HcaRow hca_ring_rows[] = {
    HCA_UP_TO(HcaRing, log_page_size, HCA_MAX_LOG_PAGE_SIZE),
    HCA_UP_TO(HcaRing, log_entries, HCA_LOG_MAX_EQES),
    HCA_UP_TO(HcaRing, log_stride, HCA_MAX_LOG_STRIDE),
    HCA_CUSTOM(HcaRing, pages, save_pages, load_pages),
    HCA_REBUILT(HcaRing, page_count),
    { 0 },
};
