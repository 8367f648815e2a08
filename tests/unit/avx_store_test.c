/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The decoder of AVX stores, on instructions that the assembler has made. */
#include "frontend/qemu/kvm/avx_store.h"

#include <glib.h>
#include <string.h>

#define RIP 0x7f0000001000ULL
#define VALUE(number) (0x100000000ULL * ((number) + 1) + (number) * 0x10ULL)
#define RCX VALUE(1)
#define RSP VALUE(4)
#define RBP VALUE(5)
#define RDI VALUE(7)
#define R12 VALUE(12)
#define R13 VALUE(13)

typedef struct Code {
    const uint8_t *start;
    const uint8_t *end;
} Code;

#define ASSEMBLE(text)                                                \
    ({                                                                \
        Code code;                                                    \
        __asm__(".pushsection .rodata.code, \"a\"\n1: " text "\n2:\n" \
                ".popsection\nlea 1b(%%rip), %0\nlea 2b(%%rip), %1"   \
                : "=r"(code.start), "=r"(code.end));                  \
        code;                                                         \
    })

static bool decode(Code code, HcaAvxStore *store)
{
    HcaInstruction instruction = { .rip = RIP };

    memset(instruction.bytes, 0xcc, sizeof(instruction.bytes));
    memcpy(instruction.bytes, code.start, code.end - code.start);
    for (unsigned i = 0; i < G_N_ELEMENTS(instruction.registers); i++) {
        instruction.registers[i] = VALUE(i);
    }
    return hca_avx_store_decode(&instruction, store);
}

static void expect(Code code, HcaAvxStore wanted)
{
    HcaAvxStore store;

    g_assert_true(decode(code, &store));
    g_assert_cmphex(store.address, ==, wanted.address);
    g_assert_cmpuint(store.source, ==, wanted.source);
    g_assert_cmpuint(store.first, ==, wanted.first);
    g_assert_cmpuint(store.size, ==, wanted.size);
    g_assert_cmpuint(store.length, ==, code.end - code.start);
}

#define EXPECT(text, address, source, first, size) \
    expect(ASSEMBLE(text), (HcaAvxStore){ address, source, first, size, 0 })

static void test_opcodes(void)
{
    EXPECT("vmovups %%xmm1, (%%rdi)", RDI, 1, 0, 16);
    EXPECT("vmovupd %%ymm9, (%%rdi)", RDI, 9, 0, 32);
    EXPECT("vmovaps %%ymm2, (%%rdi)", RDI, 2, 0, 32);
    EXPECT("vmovntps %%zmm3, (%%rdi)", RDI, 3, 0, 64);
    EXPECT("vmovdqa %%ymm15, (%%rdi)", RDI, 15, 0, 32);
    EXPECT("vmovdqu %%xmm0, (%%rdi)", RDI, 0, 0, 16);
    EXPECT("vmovdqu8 %%zmm17, (%%rdi)", RDI, 17, 0, 64);
    EXPECT("vmovdqa64 %%ymm31, (%%rdi)", RDI, 31, 0, 32);
    EXPECT("vmovntdq %%ymm4, (%%rdi)", RDI, 4, 0, 32);
    EXPECT("vmovsd %%xmm5, (%%rdi)", RDI, 5, 0, 8);
    EXPECT("vmovq %%xmm6, (%%rdi)", RDI, 6, 0, 8);
    EXPECT("vmovq %%xmm16, (%%rdi)", RDI, 16, 0, 8);
    EXPECT("vmovd %%xmm7, (%%rdi)", RDI, 7, 0, 4);
    EXPECT("vextractf128 $1, %%ymm8, (%%rdi)", RDI, 8, 16, 16);
    EXPECT("vextracti128 $2, %%ymm8, (%%rdi)", RDI, 8, 0, 16);
    EXPECT("vextracti32x4 $3, %%zmm20, 32(%%rdi)", RDI + 32, 20, 48, 16);
}

static void test_addresses(void)
{
    EXPECT("vmovdqu %%ymm0, -32(%%rbp)", RBP - 32, 0, 0, 32);
    EXPECT("vmovdqu %%ymm0, (%%rsp)", RSP, 0, 0, 32);
    EXPECT("vmovdqu %%ymm0, (%%r12)", R12, 0, 0, 32);
    EXPECT("vmovdqu %%ymm0, (%%r13)", R13, 0, 0, 32);
    EXPECT("vmovdqu %%ymm0, -0x800(%%r13,%%r12,8)", R13 + R12 * 8 - 0x800, 0, 0,
           32);
    EXPECT("vmovdqu %%ymm0, 0x800(,%%rcx,2)", RCX * 2 + 0x800, 0, 0, 32);
    EXPECT("vmovdqu %%ymm0, 0x1234", 0x1234, 0, 0, 32);
    EXPECT("vmovdqu %%ymm0, 0x40(%%rip)", RIP + 8 + 0x40, 0, 0, 32);
    EXPECT("vextractf128 $1, %%ymm0, 0x40(%%rip)", RIP + 10 + 0x40, 0, 16, 16);
    EXPECT("vmovdqu64 %%zmm0, -128(%%r12,%%r13)", R12 + R13 - 128, 0, 0, 64);
    EXPECT("vmovdqu64 %%zmm0, 8(%%rdi)", RDI + 8, 0, 0, 64);
}

static void test_others_are_refused(void)
{
    const Code others[] = {
        ASSEMBLE("movups %%xmm0, (%%rdi)"),
        ASSEMBLE("vmovdqu (%%rdi), %%ymm0"),
        ASSEMBLE("vmovq (%%rdi), %%xmm0"),
        ASSEMBLE("vmovd %%xmm0, %%edi"),
        ASSEMBLE("vmovdqu64 %%zmm0, (%%rdi)%{%%k1%}"),
        ASSEMBLE("vmaskmovps %%ymm0, %%ymm1, (%%rdi)"),
        ASSEMBLE("vmovdqu %%ymm0, %%fs:(%%rdi)"),
    };
    HcaAvxStore store;

    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        g_assert_false(decode(others[i], &store));
    }
}

static void test_any_bytes_stay_in_bounds(void)
{
    static const uint8_t starts[][2] = {
        { 0x62, 0xf1 }, { 0x62, 0x03 }, { 0xc4, 0xe3 }, { 0xc5, 0xfd }
    };
    uint8_t bytes[HCA_MAX_INSTRUCTION];
    unsigned stores = 0;
    HcaAvxStore store;

    for (unsigned round = 0; round < 100000; round++) {
        for (size_t i = 0; i < sizeof(bytes); i++) {
            bytes[i] = (uint8_t)g_test_rand_int();
        }
        memcpy(bytes, starts[round % G_N_ELEMENTS(starts)], sizeof(*starts));
        if (decode((Code){ bytes, bytes + sizeof(bytes) }, &store)) {
            g_assert_cmpuint(store.source, <, 32);
            g_assert_cmpuint(store.first + store.size, <=, HCA_MAX_VECTOR);
            stores++;
        }
    }
    g_assert_cmpuint(stores, >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/avx-store/opcodes", test_opcodes);
    g_test_add_func("/avx-store/addresses", test_addresses);
    g_test_add_func("/avx-store/others-are-refused", test_others_are_refused);
    g_test_add_func("/avx-store/any-bytes-stay-in-bounds",
                    test_any_bytes_stay_in_bounds);
    return g_test_run();
}
