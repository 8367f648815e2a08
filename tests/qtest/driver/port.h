/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Port registers, and as much of a subnet manager as tests need. */
#ifndef HCA_QTEST_PORT_H
#define HCA_QTEST_PORT_H

#include "card.h"

/* The rest of this file's numbers are InfiniBand's. */
enum {
    PORT_DOWN = 1,
    PORT_INIT,
    PORT_ARMED,
    PORT_ACTIVE,
};

enum {
    MAD_CLASS_SMP = 0x01,
    MAD_CLASS_PERFORMANCE = 0x04,
    MAD_CLASS_DIRECTED_SMP = 0x81,

    MAD_GET = 0x01,
    MAD_SET = 0x02,
    MAD_GET_RESPONSE = 0x81,

    SMP_NODE_DESCRIPTION = 0x10,
    SMP_NODE_INFO = 0x11,
    SMP_GUID_INFO = 0x14,
    SMP_PORT_INFO = 0x15,
    SMP_PKEY_TABLE = 0x16,
};

/* Offsets in PortInfo. */
enum {
    PORT_INFO_MKEY = 0,
    PORT_INFO_PREFIX = 8,
    PORT_INFO_LID = 16,
    PORT_INFO_SM_LID = 18,
    PORT_INFO_CAPABILITIES = 20,
    PORT_INFO_STATE = 32,
    PORT_INFO_PHYSICAL_STATE = 33,
    PORT_INFO_PROTECTION_AND_LMC = 34,
    PORT_INFO_MTU_AND_SM_SL = 36,
    PORT_INFO_REREGISTER = 51,
};

/* Integers are big-endian. */
typedef struct Mad {
    uint8_t base_version;
    uint8_t class;
    uint8_t class_version;
    uint8_t method;
    uint16_t status;
    uint8_t hop_pointer;
    uint8_t hop_count;
    uint64_t transaction;
    uint16_t attribute;
    uint16_t reserved0;
    uint32_t modifier;
    uint64_t mkey;
    uint16_t directed_slid;
    uint16_t directed_dlid;
    uint8_t reserved1[28];
    uint8_t data[64];
    uint8_t initial_path[64];
    uint8_t return_path[64];
} Mad;

uint8_t register_read(Card *card, uint16_t id, uint8_t port, uint32_t index,
                      void *value, size_t length);
uint8_t register_write(Card *card, uint16_t id, uint8_t port, const void *value,
                       size_t length);
struct hca_reg_port_status port_status(Card *card, uint8_t port);
struct hca_reg_gid port_gid(Card *card, uint8_t port, uint32_t index);
void port_set_up(Card *card, uint8_t port, bool up);

Mad mad_new(uint8_t class, uint8_t method, uint16_t attribute,
            uint32_t modifier);
/* Returns the disposition. A reply replaces the MAD. */
uint8_t mad_process(Card *card, uint8_t port, uint8_t flags, Mad *mad);
/* These must succeed. smp_set() takes what smp_get() gave, changed. */
Mad smp_get(Card *card, uint8_t port, uint16_t attribute, uint32_t modifier);
void smp_set(Card *card, uint8_t port, Mad mad);
/* PortInfo, made such that setting it changes no state. */
Mad port_info(Card *card, uint8_t port);
void port_set_pkey(Card *card, uint8_t port, unsigned index, uint16_t pkey);

void port_await(Card *card, uint8_t port, uint8_t state);
/* Waits for the link, makes the port ACTIVE, and takes the events of that. */
void port_activate(Card *card, uint8_t port, uint16_t lid);
/* The next events must be of this port, and add up to exactly these changes. */
void expect_port_change(Card *card, uint8_t port, uint32_t changes);

#endif
