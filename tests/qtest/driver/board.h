/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between the machines that QEMU's targets give the tests. */
#ifndef HCA_QTEST_BOARD_H
#define HCA_QTEST_BOARD_H

#include "harness.h"
#include "libqos/pci.h"
#include "libqtest.h"

/* libqos reaches 32 bits. From here on, a board may set further ones. */
#define BOARD_VF_SPACE 0x80000000

typedef struct Board {
    const char *target;
    const char *options;
    const char *type_prefix; /* of a machine type, before QEMU's version */
    const char *tests;       /* a pattern for the paths of those it runs */
    uint64_t ram_base;
    uint64_t ecam;
    uint64_t msi_window;
    uint32_t vf_space_high;
    /* The bus lasts until the test ends. */
    QPCIBus *(*open_bus)(QTestState *qts);
    /* Lets the device below that root port go, as a guest would. */
    void (*release)(QTestState *qts, int slot);
} Board;

/* The one for QTEST_QEMU_BINARY. */
const Board *board(void);
/* The whole address for one of libqos's. */
uint64_t board_widen(uint32_t address);

#endif
