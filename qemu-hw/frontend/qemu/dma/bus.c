/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DMA through cached windows on guest RAM, without the big lock. */
#include "qemu/osdep.h"

#include "frontend/qemu/dma/bus.h"

#include "base/shared_memory.h"
#include "qemu/host-utils.h"
#include "qemu/rcu.h"

static void close_window(HcaRamWindow *window)
{
    address_space_cache_destroy(&window->cache);
    *window = (HcaRamWindow){ 0 };
}

/*
 * When this returns, no DMA goes by the old map any more. It must not send
 * interrupts as hca_leave() does: they are lost while the IOMMU is the caller.
 */
static void change_map(MemoryListener *listener, MemoryRegionSection *section,
                       void (*change)(HcaIotlb *, MemoryRegionSection *))
{
    HcaPciBus *bus = container_of(listener, HcaPciBus, listener);

    hca_lock(&bus->machine->lock, true);
    if (change) {
        change(&bus->iotlb, section);
    }
    hca_iotlb_flush(&bus->iotlb);
    for (unsigned i = 0; i < HCA_RAM_WINDOWS; i++) {
        close_window(&bus->windows[i]);
    }
    hca_unlock(&bus->machine->lock);
}

static void section_added(MemoryListener *listener,
                          MemoryRegionSection *section)
{
    if (memory_region_is_iommu(section->mr)) {
        change_map(listener, section, hca_iotlb_add_section);
    }
}

static void section_removed(MemoryListener *listener,
                            MemoryRegionSection *section)
{
    if (memory_region_is_iommu(section->mr)) {
        change_map(listener, section, hca_iotlb_remove_section);
    }
}

static void memory_map_changed(MemoryListener *listener)
{
    change_map(listener, NULL, NULL);
}

static bool window_covers(const HcaRamWindow *window, uint64_t address,
                          size_t length)
{
    return address - window->start < window->cache.len &&
           length <= window->cache.len - (address - window->start);
}

/* Only plain RAM has one. */
static HcaRamWindow *open_window(HcaPciBus *bus, uint64_t address)
{
    AddressSpace *space = bus->iotlb.iommu ? &address_space_memory
                                           : pci_get_address_space(bus->device);
    HcaRamWindow *window = &bus->windows[bus->next_window];
    HcaRamWindow probe = { 0 };

    address_space_cache_init(&probe.cache, space, address, 1, true);
    if (probe.cache.ptr) {
        close_window(window);
        window->start = probe.cache.mrs.offset_within_address_space;
        address_space_cache_init(&window->cache, space, window->start,
                                 int128_get64(probe.cache.mrs.size), true);
        bus->next_window = (bus->next_window + 1) % HCA_RAM_WINDOWS;
    }
    close_window(&probe);
    /* The map may have changed between the two looks at it. */
    if (!window->cache.ptr) {
        close_window(window);
    }
    return window;
}

static HcaRamWindow *find_window(HcaPciBus *bus, uint64_t address,
                                 size_t length)
{
    HcaRamWindow *window;

    for (unsigned i = 0; i < HCA_RAM_WINDOWS; i++) {
        if (window_covers(&bus->windows[i], address, length)) {
            return &bus->windows[i];
        }
    }
    window = open_window(bus, address);
    return window_covers(window, address, length) ? window : NULL;
}

/* Moves bytes that lie together in a region of RAM, at `offset`. */
static void transfer_piece(AddressSpace *space, MemoryRegion *region,
                           hwaddr offset, uint8_t *data, size_t length,
                           bool write)
{
    uint8_t *ram = (uint8_t *)memory_region_get_ram_ptr(region) + offset;

    if (!write) {
        hca_shared_load(data, ram, length);
        return;
    }
    hca_shared_store(ram, data, length);
    /* What address_space_map() takes. Unmapping marks the bytes as dirty. */
    memory_region_ref(region);
    address_space_unmap(space, ram, length, true, length);
}

/*
 * The memory of a device of the host's goes by words. address_space_rw() would
 * take the big lock for it.
 */
static bool transfer_words(MemoryRegion *region, hwaddr offset, uint8_t *data,
                           size_t length, bool write, MemTxAttrs attrs)
{
    MemTxResult result = MEMTX_OK;

    for (size_t done = 0, size; done < length; done += size) {
        uint64_t word;

        size = MIN(pow2floor(length - done),
                   1U << ctz64((offset + done) | sizeof(word)));
        if (write) {
            result |= memory_region_dispatch_write(
                region, offset + done, ldn_he_p(data + done, (int)size),
                size_memop(size), attrs);
        } else {
            result |= memory_region_dispatch_read(region, offset + done, &word,
                                                  size_memop(size), attrs);
            stn_he_p(data + done, (int)size, word);
        }
    }
    return result == MEMTX_OK;
}

/*
 * QEMU's own DMA copies with memmove(), and address_space_map() would reach
 * registers. Without `data`, this only checks. The function's address space is
 * empty while bus mastering is off.
 */
static bool transfer(HcaBus *ops, uint64_t address, uint8_t *data,
                     size_t length, bool write)
{
    PCIDevice *device = container_of(ops, HcaPciBus, ops)->device;
    AddressSpace *space = pci_get_address_space(device);
    MemTxAttrs attrs = { .memory = 1,
                         .requester_id = pci_requester_id(device) };

    if (length && length - 1 > UINT64_MAX - address) {
        return false;
    }
    RCU_READ_LOCK_GUARD();
    for (size_t done = 0; done < length;) {
        hwaddr offset, piece = length - done;
        MemoryRegion *region = address_space_translate(
            space, address + done, &offset, &piece, write, attrs);

        if (!memory_region_is_ram(region) || (write && region->readonly)) {
            return false;
        }
        if (data && memory_access_is_direct(region, write, attrs)) {
            transfer_piece(space, region, offset, data + done, piece, write);
        } else if (data && !transfer_words(region, offset, data + done, piece,
                                           write, attrs)) {
            return false;
        }
        done += piece;
    }
    return true;
}

/* `target` is where `address` leads. Long reads are on their way to a cable. */
static bool copy(HcaPciBus *bus, uint64_t address, uint64_t target,
                 uint8_t *data, size_t length, bool write)
{
    HcaRamWindow *window = find_window(bus, target, length);
    uint64_t offset;

    if (!window || !length) {
        return transfer(&bus->ops, address, data, length, write);
    }
    offset = target - window->start;
    if (!write) {
        hca_copy_out(&bus->copier, data, window->cache.ptr + offset, length);
        return true;
    }
    hca_shared_store(window->cache.ptr + offset, data, length);
    /* For migration, and for code that was translated from there. */
    address_space_cache_invalidate(&window->cache, offset, length);
    return true;
}

static bool copy_by_pages(HcaPciBus *bus, uint64_t address, uint8_t *data,
                          size_t length, bool write)
{
    if (length && length - 1 > UINT64_MAX - address) {
        return false;
    }
    for (size_t piece; length; length -= piece) {
        uint64_t target = address;
        HcaTranslation result =
            hca_iotlb_translate(&bus->iotlb, bus->device, &target, write);

        piece = MIN(length, HCA_IOTLB_PAGE - address % HCA_IOTLB_PAGE);
        if (result == HCA_REFUSED ||
            !(result == HCA_TRANSLATED
                  ? copy(bus, address, target, data, piece, write)
                  : transfer(&bus->ops, address, data, piece, write))) {
            return false;
        }
        address += piece;
        data += piece;
    }
    return true;
}

static bool access_memory(HcaBus *ops, uint64_t address, uint8_t *data,
                          size_t length, bool write)
{
    HcaPciBus *bus = container_of(ops, HcaPciBus, ops);

    return bus->iotlb.iommu ? copy_by_pages(bus, address, data, length, write)
                            : copy(bus, address, address, data, length, write);
}

static bool bus_read(HcaBus *ops, uint64_t address, void *data, size_t length)
{
    return access_memory(ops, address, data, length, false);
}

static bool bus_write(HcaBus *ops, uint64_t address, const void *data,
                      size_t length)
{
    return access_memory(ops, address, (void *)data, length, true);
}

static bool bus_can_write(HcaBus *ops, uint64_t address, size_t length)
{
    return transfer(ops, address, NULL, length, true);
}

static void bus_interrupt(HcaBus *ops, unsigned vector)
{
    hca_vector_raise(&container_of(ops, HcaPciBus, ops)->vectors, vector);
}

void hca_pci_bus_init(HcaPciBus *bus, PCIDevice *device,
                      HcaQemuMachine *machine)
{
    *bus = (HcaPciBus){
        .ops = { bus_read, bus_write, bus_can_write, bus_interrupt },
        .device = device,
        .machine = machine,
        .iotlb.lock = &machine->lock,
        .listener = { .name = "hca",
                      .region_add = section_added,
                      .region_del = section_removed,
                      .commit = memory_map_changed },
    };
    hca_vectors_init(&bus->vectors, device, &machine->interrupts);
    memory_listener_register(&bus->listener, pci_get_address_space(device));
}

void hca_pci_bus_fini(HcaPciBus *bus)
{
    hca_vectors_fini(&bus->vectors);
    memory_listener_unregister(&bus->listener);
    memory_map_changed(&bus->listener);
}
