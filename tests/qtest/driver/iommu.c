/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "iommu.h"

#include "driver.h"

#define PAGE 4096
#define ENTRIES (PAGE / sizeof(uint64_t))
#define COMMAND 0xfed90018
#define STATUS 0xfed9001c
#define ROOT_ADDRESS 0xfed90020
#define INVALIDATE_ADDRESS 0xfed900f0
#define INVALIDATE 0xfed900f8
#define TRANSLATE (1U << 31)
#define SET_ROOT (1U << 30)
#define PRESENT 1
#define THREE_LEVELS 1
#define ALL_RIGHTS (IOMMU_READ | IOMMU_WRITE)

enum {
    GLOBAL = 1,
    DOMAIN,
    ONE_PAGE
};

static uint64_t map_ram(Vm *vm, uint64_t *pages)
{
    uint64_t *top = vm_alloc(vm, PAGE, PAGE);
    uint64_t *middle = vm_alloc(vm, PAGE, PAGE);

    top[0] = vm_address(vm, middle) | ALL_RIGHTS;
    for (uint64_t i = 0; i < VM_RAM_SIZE / PAGE; i++) {
        middle[i / ENTRIES] =
            vm_address(vm, pages + i - i % ENTRIES) | ALL_RIGHTS;
        pages[i] = i * PAGE | ALL_RIGHTS;
    }
    return vm_address(vm, top);
}

Iommu *iommu_new(const char *properties)
{
    Vm *vm = vm_start_with(
        test_format("-device intel-iommu -device hca,id=hca%d,addr=%d%s",
                    VM_SLOT_ALONE, VM_SLOT_ALONE, properties));
    Iommu *iommu = test_alloc(sizeof(*iommu));
    uint64_t *root = vm_alloc(vm, PAGE, PAGE);
    uint64_t *contexts = vm_alloc(vm, PAGE, PAGE);
    uint64_t *context = contexts + (size_t)2 * QPCI_DEVFN(VM_SLOT_ALONE, 0);

    iommu->pages = vm_alloc(vm, VM_RAM_SIZE / ENTRIES, PAGE);
    root[0] = vm_address(vm, contexts) | PRESENT;
    context[0] = map_ram(vm, iommu->pages) | PRESENT;
    context[1] = THREE_LEVELS;
    qtest_writeq(vm->qts, ROOT_ADDRESS, vm_address(vm, root));
    qtest_writel(vm->qts, COMMAND, SET_ROOT);
    qtest_writel(vm->qts, COMMAND, TRANSLATE);
    g_assert_cmphex(qtest_readl(vm->qts, STATUS) & TRANSLATE, !=, 0);
    iommu->card = card_bring_up(card_probe_slot(vm, VM_SLOT_ALONE));
    port_activate(iommu->card, 1, 1);
    return iommu;
}

void iommu_map(Iommu *iommu, const void *page, const void *to, unsigned rights)
{
    Vm *vm = iommu->card->vm;

    iommu->pages[vm_address(vm, page) / PAGE] = vm_address(vm, to) | rights;
}

static void invalidate(Iommu *iommu, uint64_t scope)
{
    qtest_writeq(iommu->card->vm->qts, INVALIDATE, 1ULL << 63 | scope << 60);
}

void iommu_invalidate_page(Iommu *iommu, const void *page)
{
    Vm *vm = iommu->card->vm;

    qtest_writeq(vm->qts, INVALIDATE_ADDRESS, vm_address(vm, page));
    invalidate(iommu, ONE_PAGE);
}

void iommu_invalidate_domain(Iommu *iommu)
{
    invalidate(iommu, DOMAIN);
}

void iommu_invalidate_all(Iommu *iommu)
{
    invalidate(iommu, GLOBAL);
}
