/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * hca-nested: enters and leaves a KVM guest on CPU 0, while CPU 1 restores its
 * FPU's state all the time. That is the case which fpu-threads.patch mends.
 */
#include <fcntl.h>
#include <immintrin.h>
#include <linux/kvm.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../common/util.h"

#define RESET_VECTOR 0xfffffff0U
#define EXITS 20000

/* hlt; jmp .-1 */
static const uint8_t guest_code[] = { 0xf4, 0xeb, 0xfd };

static void move_to(int cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    MUST(sched_setaffinity(0, sizeof(only), &only));
}

static void *restore_fpu(void *unused)
{
    _Alignas(16) uint8_t state[512];

    _fxsave(state);
    for (;;) {
        _fxrstor(state);
    }
    return NULL;
}

static int make_vcpu(void)
{
    uint8_t *page = map_pages(PAGE_BYTES, MAP_PRIVATE);
    struct kvm_userspace_memory_region region = {
        .guest_phys_addr = RESET_VECTOR & -PAGE_BYTES,
        .memory_size = PAGE_BYTES,
        .userspace_addr = (uintptr_t)page,
    };
    int vm = SYS(ioctl(SYS(open("/dev/kvm", O_RDWR)), KVM_CREATE_VM, 0));

    memcpy(page + RESET_VECTOR % PAGE_BYTES, guest_code, sizeof(guest_code));
    MUST(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region));
    return SYS(ioctl(vm, KVM_CREATE_VCPU, 0));
}

int main(void)
{
    int vcpu = make_vcpu();
    const struct kvm_run *run =
        mmap(NULL, sizeof(*run), PROT_READ, MAP_SHARED, vcpu, 0);
    pthread_t thread;

    MUST(run == MAP_FAILED ? -1 : 0);
    move_to(1);
    MUST(pthread_create(&thread, NULL, restore_fpu, NULL));
    move_to(0);
    for (int i = 0; i < EXITS; i++) {
        MUST(ioctl(vcpu, KVM_RUN, 0));
        if (run->exit_reason != KVM_EXIT_HLT) {
            fail("exit %d had the reason %u", i, run->exit_reason);
        }
    }
    return 0;
}
