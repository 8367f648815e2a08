/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes VEX and EVEX prefixes, the opcodes of stores, and their addresses. */
#include "frontend/qemu/kvm/avx_store.h"

#include <glib.h>

#define LANE 16
#define NO_INDEX 4
#define HAS_SIB 4
#define NO_BASE 5

enum {
    EVEX = 0x62,
    VEX3 = 0xc4,
    VEX2 = 0xc5,
};

enum {
    MAP_0F = 1,
    MAP_0F3A = 3,
};

/* As bits, the legacy prefixes that a VEX prefix can stand for. */
enum {
    NP = 1 << 0,
    P66 = 1 << 1,
    PF3 = 1 << 2,
    PF2 = 1 << 3,
};

typedef enum Width {
    WHOLE,
    ONE_LANE, /* which an immediate chooses */
    QUADWORD,
    BY_W_BIT, /* 8 bytes with it, else 4 */
} Width;

static const struct {
    uint8_t map;
    uint8_t opcode;
    uint8_t prefixes;
    Width width;
} forms[] = {
    { MAP_0F, 0x11, NP | P66, WHOLE },        /* vmovups, vmovupd */
    { MAP_0F, 0x29, NP | P66, WHOLE },        /* vmovaps, vmovapd */
    { MAP_0F, 0x2b, NP | P66, WHOLE },        /* vmovntps, vmovntpd */
    { MAP_0F, 0x7f, P66 | PF3 | PF2, WHOLE }, /* vmovdqa, vmovdqu */
    { MAP_0F, 0xe7, P66, WHOLE },             /* vmovntdq */
    { MAP_0F, 0x11, PF2, QUADWORD },          /* vmovsd */
    { MAP_0F, 0xd6, P66, QUADWORD },          /* vmovq */
    { MAP_0F, 0x7e, P66, BY_W_BIT },          /* vmovd, vmovq */
    { MAP_0F3A, 0x19, P66, ONE_LANE },        /* vextractf128 */
    { MAP_0F3A, 0x39, P66, ONE_LANE },        /* vextracti128 */
};

typedef struct Decoder {
    const HcaInstruction *instruction;
    HcaAvxStore *store;
    bool is_evex;
    bool w;
    unsigned map;
    unsigned prefix;
    unsigned vector_size;
    /* What the prefix adds to the numbers of these registers. */
    unsigned source;
    unsigned index;
    unsigned base;
} Decoder;

/* No instruction that gets here is longer than 12 bytes. */
static uint8_t next_byte(Decoder *decoder)
{
    return decoder->instruction->bytes[decoder->store->length++];
}

/* The prefixes hold the high bits of register numbers inverted. */
static unsigned unless_set(uint8_t byte, unsigned bit, unsigned value)
{
    return byte >> bit & 1 ? 0 : value;
}

static bool decode_prefix(Decoder *decoder)
{
    uint8_t kind = next_byte(decoder);
    uint8_t byte;

    if (kind != VEX2 && kind != VEX3 && kind != EVEX) {
        return false;
    }
    byte = next_byte(decoder);
    decoder->is_evex = kind == EVEX;
    decoder->source = unless_set(byte, 7, 8);
    decoder->map = MAP_0F;
    if (kind != VEX2) {
        decoder->source += decoder->is_evex ? unless_set(byte, 4, 16) : 0;
        decoder->index = unless_set(byte, 6, 8);
        decoder->base = unless_set(byte, 5, 8);
        decoder->map = byte & (decoder->is_evex ? 0x0f : 0x1f);
        byte = next_byte(decoder);
        decoder->w = byte >> 7;
    }
    decoder->prefix = 1U << (byte & 3);
    if (!decoder->is_evex) {
        decoder->vector_size = LANE << (byte >> 2 & 1);
        return true;
    }
    /* Without this bit, the address would use a register beyond R15. */
    if (!(byte & 4)) {
        return false;
    }
    byte = next_byte(decoder);
    decoder->vector_size = LANE << (byte >> 5 & 3);
    return decoder->vector_size <= HCA_MAX_VECTOR && !(byte & 7);
}

static bool decode_opcode(Decoder *decoder, Width *width)
{
    uint8_t opcode = next_byte(decoder);
    const unsigned sizes[] = {
        [WHOLE] = decoder->vector_size,
        [ONE_LANE] = LANE,
        [QUADWORD] = sizeof(uint64_t),
        [BY_W_BIT] = decoder->w ? sizeof(uint64_t) : sizeof(uint32_t),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        if (forms[i].map == decoder->map && forms[i].opcode == opcode &&
            forms[i].prefixes & decoder->prefix) {
            *width = forms[i].width;
            decoder->store->size = sizes[*width];
            return true;
        }
    }
    return false;
}

static int64_t decode_displacement(Decoder *decoder, bool is_long)
{
    uint32_t value = next_byte(decoder);

    if (!is_long) {
        /* EVEX counts a short one in units of the operand. */
        return (int8_t)value *
               (int64_t)(decoder->is_evex ? decoder->store->size : 1);
    }
    for (unsigned shift = 8; shift < 32; shift += 8) {
        value |= (uint32_t)next_byte(decoder) << shift;
    }
    return (int32_t)value;
}

/* `trailing` bytes follow, which an address relative to RIP must count. */
static bool decode_operands(Decoder *decoder, unsigned trailing)
{
    const uint64_t *registers = decoder->instruction->registers;
    HcaAvxStore *store = decoder->store;
    uint8_t modrm = next_byte(decoder);
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    bool has_sib = base == HAS_SIB;

    if (mode == 3) {
        return false;
    }
    store->source = decoder->source + (modrm >> 3 & 7);
    if (has_sib) {
        uint8_t sib = next_byte(decoder);
        unsigned index = decoder->index + (sib >> 3 & 7);

        store->address = index == NO_INDEX ? 0 : registers[index] << (sib >> 6);
        base = sib & 7;
    }
    if (mode || base != NO_BASE) {
        store->address += registers[decoder->base + base];
        store->address += mode ? decode_displacement(decoder, mode == 2) : 0;
        return true;
    }
    store->address += decode_displacement(decoder, true);
    if (!has_sib) {
        store->address += decoder->instruction->rip + store->length + trailing;
    }
    return true;
}

bool hca_avx_store_decode(const HcaInstruction *instruction, HcaAvxStore *store)
{
    Decoder decoder = { .instruction = instruction, .store = store };
    Width width;

    *store = (HcaAvxStore){ 0 };
    if (!decode_prefix(&decoder) || !decode_opcode(&decoder, &width) ||
        !decode_operands(&decoder, width == ONE_LANE)) {
        return false;
    }
    if (width == ONE_LANE) {
        store->first = next_byte(&decoder) * LANE % decoder.vector_size;
    }
    return true;
}
