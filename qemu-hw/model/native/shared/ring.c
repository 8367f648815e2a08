/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes the rings that commands describe, and writes CQEs and EQEs. */
#include "model/native/shared/ring.h"

uint64_t hca_native_ring_input_length(const struct hca_ring *layout,
                                      uint64_t size)
{
    return size + (uint64_t)hca_le32(layout->pages) * sizeof(__le64);
}

bool hca_native_ring_init(HcaRing *ring, HcaCommand *command,
                          const struct hca_ring *layout,
                          const __le64 *addresses, const HcaRingLimits *limits)
{
    HcaRing wanted = {
        .page_count = hca_le32(layout->pages),
        .log_page_size = layout->log_page_size,
        .log_entries = layout->log_entries,
        .log_stride = layout->log_stride,
    };

    if (!hca_command_reserved(command, !layout->reserved) ||
        !hca_ring_check_sizes(&wanted, command, limits)) {
        return false;
    }
    wanted.pages = hca_decode_addresses(addresses, wanted.page_count);
    if (!hca_ring_check_pages(&wanted, command)) {
        hca_ring_fini(&wanted);
    }
    *ring = wanted;
    return ring->pages;
}

bool hca_native_ring_init_resized(HcaRing *ring, HcaCommand *command,
                                  const HcaRing *old, uint8_t max_log_entries)
{
    const struct hca_resize_ring *input = command->input;
    HcaRingLimits limits = { old->log_stride, old->log_stride,
                             max_log_entries };

    return hca_command_input_ends(command, hca_native_ring_input_length(
                                               &input->ring, sizeof(*input))) &&
           hca_native_ring_init(ring, command, &input->ring, input->addresses,
                                &limits);
}

uint64_t hca_command_record(HcaCommand *command, __le64 address)
{
    hca_ring_require(
        command, hca_le64(address) % sizeof(struct hca_doorbell_record) == 0,
        "its doorbell record is misaligned");
    return hca_le64(address);
}

bool hca_native_ring_produce(HcaHost *host, const HcaRing *ring, uint32_t count,
                             void *entry)
{
    uint32_t stride = hca_ring_stride(ring);
    uint8_t *owner = (uint8_t *)entry + stride - 1;

    *owner = HCA_ENTRY_VALID |
             (count & hca_ring_entries(ring) ? HCA_ENTRY_PHASE : 0);
    return hca_ring_publish(host, hca_ring_address(ring, count), entry, stride);
}
