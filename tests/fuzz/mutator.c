/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changes a script step by step, so that the rest of it keeps its meaning. */
#include "fuzz.h"

#include <string.h>

#define NEW_DATA 6

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t room,
                               unsigned seed);

static GRand *dice;

static uint32_t roll(size_t below)
{
    return g_rand_int(dice) % below;
}

/* Never moves a byte, as fields have fixed places. */
static void change_bytes(uint8_t *bytes, size_t length)
{
    static const uint8_t edges[] = { 0, 1, 0x7f, 0x80, 0xff };
    /* Headers and commands are at the front. */
    size_t at = roll(roll(2) ? length : MIN(length, 64));
    size_t width = (size_t)1 << roll(4);

    at -= at % width;
    width = MIN(width, length - at);
    switch (roll(6)) {
    case 0:
        bytes[roll(length)] ^= 1U << roll(8);
        break;
    case 1:
        bytes[at + roll(width)] += roll(9) - 4;
        break;
    case 2:
        memset(bytes + at, edges[roll(sizeof(edges))], width);
        break;
    case 3:
        bytes[at + roll(width)] = (uint8_t)roll(roll(2) ? 40 : 256);
        break;
    default:
        LLVMFuzzerMutate(bytes + at, width, width);
    }
}

static void insert(GByteArray *script, size_t at, const void *bytes,
                   size_t length)
{
    g_autofree void *copy = g_memdup2(bytes, length);

    g_byte_array_set_size(script, script->len + (guint)length);
    memmove(script->data + at + length, script->data + at,
            script->len - length - at);
    memcpy(script->data + at, copy, length);
}

static void insert_new(GByteArray *script, size_t at, uint8_t target)
{
    struct {
        Step step;
        uint8_t data[NEW_DATA];
    } new = { { roll(STEP_KINDS), target, 2 * roll(NEW_DATA / 2 + 1),
                g_rand_int(dice) >> roll(32) },
              { 0 } };

    if (new.step.kind == STEP_TAMPER || !roll(3)) {
        new.step.where = roll(4);
    }
    for (size_t i = 0; i < NEW_DATA; i++) {
        new.data[i] = (uint8_t)(i % 2 ? 1U << roll(8) : roll(128));
    }
    insert(script, at, &new, sizeof(Step) + new.step.length);
}

/* Where each step starts, and then the end. */
static GArray *starts_of(const GByteArray *bytes)
{
    GArray *starts = g_array_new(false, false, sizeof(size_t));
    Script script = { bytes->data, bytes->len };
    const uint8_t *data;
    Step step;

    do {
        size_t at = bytes->len - script.size;

        g_array_append_val(starts, at);
    } while (script_next(&script, &step, &data));
    return starts;
}

static void change_step(GByteArray *script)
{
    g_autoptr(GArray) starts = starts_of(script);
    const size_t *start = (const void *)starts->data;
    size_t steps = starts->len - 1, index, other, at, length;
    Step step;

    if (!steps) {
        insert_new(script, 0, 0);
        return;
    }
    /* Most scripts begin with the same bring-up. */
    index = roll(steps);
    other = roll(steps);
    index = MAX(index, other);
    at = start[index];
    length = start[index + 1] - at;
    memcpy(&step, script->data + at, sizeof(step));
    switch (roll(length > sizeof(Step) ? 16 : 7)) {
    case 0:
        g_byte_array_remove_range(script, (guint)at, (guint)length);
        break;
    case 1:
        other = index + 1 + roll(4);
        other = MIN(other, steps);
        insert(script, start[index + roll(steps - index + 1)],
               script->data + at, start[other] - at);
        break;
    case 2:
    case 3:
    case 4:
        insert_new(script, at + length, step.target);
        break;
    case 5:
        change_bytes(script->data + at + offsetof(Step, where),
                     sizeof(step.where));
        break;
    case 6:
        script->data[at + offsetof(Step, target)] ^= 1U << roll(6);
        break;
    case 7:
        step.length = (uint16_t)roll(length - sizeof(Step));
        memcpy(script->data + at, &step, sizeof(step));
        g_byte_array_remove_range(script,
                                  (guint)(at + sizeof(Step) + step.length),
                                  (guint)(length - sizeof(Step) - step.length));
        break;
    default:
        change_bytes(script->data + at + sizeof(Step), length - sizeof(Step));
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t room,
                               unsigned seed)
{
    g_autoptr(GByteArray) script = g_byte_array_sized_new((guint)room);

    dice = g_rand_new_with_seed(seed);
    g_byte_array_append(script, input, (guint)size);
    for (unsigned changes = 1 + roll(3); changes; changes--) {
        change_step(script);
    }
    g_rand_free(dice);
    size = MIN(script->len, room);
    memcpy(input, script->data, size);
    return size;
}
