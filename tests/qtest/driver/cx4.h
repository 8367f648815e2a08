/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A driver for hca-cx4: its registers, its commands and its bring-up. */
#ifndef HCA_QTEST_CX4_H
#define HCA_QTEST_CX4_H

#include "card.h"
#include "cx4_fields.h"
#include "model/cx4/shared/opcodes.h"

#define CX4_MESSAGE 0x610
#define CX4_ENTRY 64
#define CX4_LOG_RING 6

/* The card's statuses. */
enum {
    CX4_BAD_OPCODE = 0x02,
    CX4_BAD_PARAMETER = 0x03,
    CX4_BAD_SYSTEM_STATE = 0x04,
    CX4_BAD_RESOURCE = 0x05,
    CX4_BUSY = 0x06,
    CX4_LIMIT = 0x08,
    CX4_BAD_RESOURCE_STATE = 0x09,
    CX4_NO_RESOURCES = 0x0f,
    CX4_BAD_INPUT_LENGTH = 0x50,
    CX4_BAD_OUTPUT_LENGTH = 0x51,
};

/* A list of these ends with one that has no width. Later ones prevail. */
typedef struct Field {
    unsigned bit;
    unsigned width;
    uint64_t value;
} Field;

#define FIELDS(...) ((const Field[]){ __VA_ARGS__ __VA_OPT__(, ){ 0 } })
void fields_put(void *bytes, const Field *fields);
uint64_t field_of(const void *bytes, unsigned bit, unsigned width);
#define assert_field(bytes, field, value) assert_bits(bytes, field, value)
#define assert_bits(bytes, bit, width, value)         \
    do {                                              \
        uint64_t found = field_of(bytes, bit, width); \
        g_assert_cmphex(found, ==, value);            \
    } while (0)

/* An EQ or a CQ. */
typedef struct Cx4Ring {
    uint32_t number;
    uint8_t *entries;
    unsigned log_entries;
    uint32_t count;
    uint32_t *record;
} Cx4Ring;

typedef struct Cx4 {
    Card *card;
    uint8_t *slot;
    uint8_t *inputs; /* the chains of mailboxes, a KiB each */
    uint8_t *outputs;
    uint8_t input[CX4_MESSAGE];
    uint8_t output[CX4_MESSAGE];
    uint16_t uid;       /* that its commands carry */
    bool memory_faults; /* cx4_init() chooses that scheme of page faults */

    /* From cx4_run() */
    uint32_t uar;
    uint32_t pd;
    uint32_t key; /* for all memory, with all rights */
    Cx4Ring eq;   /* for completions, and all events about queues */
} Cx4;

/* Takes over the command queue of a machine that was loaded. */
Cx4 *cx4_in(Vm *vm);
/* Each has its command queue set up. */
Cx4 *cx4_probe(const char *properties);

Cx4 *cx4_on(Card *card);
void cx4_start_queue(Cx4 *cx);
/* Up to INIT_HCA, and on to the first objects. */
void cx4_init(Cx4 *cx);
Cx4 *cx4_run(Cx4 *cx);
/* Makes a running one's InfiniBand port ACTIVE with LID 1. */
Cx4 *cx4_activate(Cx4 *cx);
/* Running, and ACTIVE. */
Cx4 *cx4_new(void);
/* `properties` starts with a comma. */
Cx4 *cx4_new_with(const char *properties);

uint32_t cx4_read(Cx4 *cx, unsigned offset);
void cx4_write(Cx4 *cx, uint64_t offset, uint32_t value);
uint64_t cx4_address(Cx4 *cx, const void *pointer);

/* Lays a command out, for a test to spoil. */
void cx4_prepare(Cx4 *cx, uint16_t opcode, const Field *fields,
                 uint32_t input_length, uint32_t output_length);
/* Returns the status. */
uint8_t cx4_execute(Cx4 *cx);
uint8_t cx4_call(Cx4 *cx, uint16_t opcode, const Field *fields);
/* It must succeed. Returns the output's NUMBER. */
uint32_t cx4_must(Cx4 *cx, uint16_t opcode, const Field *fields);
#define must(cx, name, ...) cx4_must(cx, CX4_##name, FIELDS(__VA_ARGS__))
#define refused(cx, status, name, ...)                                 \
    g_assert_cmphex(cx4_call(cx, CX4_##name, FIELDS(__VA_ARGS__)), ==, \
                    CX4_##status)

/* A key for all memory in that PD, with all rights. */
uint32_t cx4_physical_key_new(Cx4 *cx, uint32_t pd);
void cx4_give_pages(Cx4 *cx, uint32_t count);
Cx4Ring cx4_ring_new(Cx4 *cx, unsigned log_entries);
Cx4Ring cx4_eq_new(Cx4 *cx, uint64_t events);
bool cx4_ring_has_entry(Cx4 *cx, const Cx4Ring *ring);
const uint8_t *cx4_ring_next(Cx4 *cx, Cx4Ring *ring);
void cx4_expect_event(Cx4 *cx, uint8_t type, uint32_t queue);

#endif
