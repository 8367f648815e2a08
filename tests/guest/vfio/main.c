/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-vfio: drives a VF through VFIO, and takes its memory away from it. */
#include <stdio.h>
#include <stdlib.h>

#include "../common/pattern.h"
#include "loopback.h"

#define BUFFER_PAGES 16

enum {
    SOURCE,
    TARGET,
    NEITHER
};

static const struct Copy {
    const char *name;
    int unmapped;
    enum hca_cqe_status status;
} copies[] = {
    { "mapped memory is copied", NEITHER, HCA_CQE_SUCCESS },
    { "an unmapped source fails", SOURCE, HCA_CQE_LOCAL_PROTECTION },
    { "an unmapped target fails", TARGET, HCA_CQE_REMOTE_ACCESS },
    { "other queues still work", NEITHER, HCA_CQE_SUCCESS },
};

static void check_copy(Loopback *loopback, const struct Copy *copy)
{
    Vfio *vfio = &loopback->function->vfio;
    Dma buffers[2];
    const Dma *target = &buffers[TARGET];
    enum hca_cqe_status status;

    /* Each buffer's pattern has its index for a key. */
    for (int i = SOURCE; i <= TARGET; i++) {
        buffers[i] = vfio_alloc(vfio, BUFFER_PAGES);
        pattern_fill(buffers[i].memory, buffers[i].size, i, 0);
    }
    if (copy->unmapped != NEITHER) {
        vfio_unmap(vfio, &buffers[copy->unmapped]);
    }
    status = loopback_copy(loopback, target, &buffers[SOURCE]);
    if (status != copy->status) {
        fail("%s: status %#x instead of %#x", copy->name, status, copy->status);
    }
    if (pattern_match(target->memory, target->size,
                      status == HCA_CQE_SUCCESS ? SOURCE : TARGET,
                      0) != target->size) {
        fail("%s: the target holds wrong bytes", copy->name);
    }
    printf("ok: %s\n", copy->name);
}

/* The device has used this page, so a stale translation would show. */
static void check_lost_command_queue(Function *function)
{
    vfio_unmap(&function->vfio, &function->slots);
    function_submit(function, HCA_CMD_NOP, NULL, 0, 0);
    AWAIT(function->registers->state == HCA_STATE_FAILED);
    if (function->registers->health_syndrome != HCA_HEALTH_COMMAND_DMA) {
        fail("syndrome %u", function->registers->health_syndrome);
    }
    puts("ok: an unmapped command queue fails the function");

    vfio_reset(&function->vfio);
    AWAIT(function->registers->state == HCA_STATE_DISABLED);
    puts("ok: a reset revives it");
}

int main(int argc, char **argv)
{
    Function function;
    Loopback loopback;

    if (argc != 2 || argv[1][0] == '-') {
        fail_usage("give the PCI address of a VF that is bound to vfio-pci");
    }
    function_start(&function, argv[1]);
    loopback_init(&loopback, &function);
    for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
        check_copy(&loopback, &copies[i]);
    }
    check_lost_command_queue(&function);
    return EXIT_SUCCESS;
}
