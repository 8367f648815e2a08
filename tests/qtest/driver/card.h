/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One adapter: its PCI function, its registers, and its bring-up. */
#ifndef HCA_QTEST_CARD_H
#define HCA_QTEST_CARD_H

#include "vm.h"

#include <hca/capabilities.h>
#include <hca/command_queue.h>
#include <hca/commands.h>
#include <hca/events.h>
#include <hca/port_registers.h>
#include <hca/registers.h>

/* The vectors of the EQs that card_run() makes, modulo the number there is. */
enum {
    VECTOR_PAGES,
    VECTOR_ASYNC,
    VECTOR_COMPLETIONS,
    VECTOR_SPARE,
    CARD_VECTORS,
};

typedef struct Eq Eq;

typedef struct Card {
    Vm *vm;
    int slot;
    QPCIDevice *pci;
    QPCIBar control;
    QPCIBar doorbells;
    uint64_t doorbells_size;
    uint32_t *interrupts; /* where each vector's message lands */
    struct hca_command_slot *slots;
    uint8_t last_token;

    /* From card_enable() */
    struct hca_general_caps caps;
    /* From card_init() */
    uint8_t log_doorbell_page_size;
    /* From card_run() */
    Eq *pages;       /* served by command_wait() */
    Eq *async;       /* events left here fail the test, but for port changes */
    Eq *completions; /* of CQs, by default */
    uint32_t doorbell_page;
    uint32_t pd;
    /* From port_activate(), by port number */
    uint16_t lid[3];
} Card;

/*
 * An adapter that is DISABLED, with its BARs, MSI-X and command queue set up.
 * With properties it has a machine of its own; NULL gives the shared one's
 * adapter that has no cable.
 */
Card *card_probe(const char *properties);
Card *card_probe_slot(Vm *vm, int slot);
/* Sets those up again after a reset. */
void card_attach(Card *card);
/* For a function that libqos cannot find or map: the steps of the above. */
Card *card_of(Vm *vm, int slot, QPCIDevice *pci);
void card_attach_mapped(Card *card);

/* The steps of bring-up. Each needs the one before. */
void card_enable(Card *card); /* ENABLED, with boot and init pages */
void card_init(Card *card);   /* RUNNING, without objects */
void card_run(Card *card);    /* with three EQs, a doorbell page and a PD */
/* All three. It returns the card. */
Card *card_bring_up(Card *card);

/* Probed and brought up, and port 1 is ACTIVE with LID 1. */
Card *card_new(const char *properties);
/* The same for two adapters that a cable joins, with LIDs 1 and 2. */
void cards_new_cabled(Card **a, Card **b);

void card_function_reset(Card *card);
void card_set_bus_master(Card *card, bool enabled);
/* A numeric QOM property, such as "objects". */
uint64_t card_property(Card *card, const char *name);

#define REG(name) offsetof(struct hca_init_segment, name)
uint32_t reg_read(Card *card, unsigned offset);
void reg_write(Card *card, unsigned offset, uint32_t value);
/* The device clock. */
/* Accesses of 1, 2, 4 or 8 bytes. */
uint64_t bar_read(Card *card, QPCIBar bar, uint64_t offset, unsigned size);
void bar_write_ones(Card *card, QPCIBar bar, uint64_t offset, unsigned size);
/* Lets one period of the health counter pass. */
bool card_health_advances(Card *card);
uint64_t card_clock(Card *card);

#define DOORBELL(name) offsetof(struct hca_doorbell_page, name)
void doorbell_write(Card *card, uint32_t page, unsigned offset, uint32_t value);

/* Whether the vector has fired since this was last asked. */
bool card_interrupted(Card *card, unsigned vector);

/* The next rule that the device logs must be this one. It counts as a citation.
 */
void expect_broken(Card *card, const char *rule);
/* Waits for the state FAILED, with this in the health buffer. */
void expect_failure(Card *card, uint32_t syndrome, uint32_t detail);

#endif
