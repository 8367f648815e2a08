/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes the AVX and AVX-512 instructions that store a register, or a lane. */
#ifndef HCA_FRONTEND_QEMU_KVM_AVX_STORE_H
#define HCA_FRONTEND_QEMU_KVM_AVX_STORE_H

#include <stdbool.h>
#include <stdint.h>

#define HCA_MAX_INSTRUCTION 15
#define HCA_MAX_VECTOR 64

/* An instruction of 64-bit mode, and the registers that its address may use. */
typedef struct HcaInstruction {
    uint8_t bytes[HCA_MAX_INSTRUCTION];
    uint64_t rip;
    uint64_t registers[16]; /* by their numbers in instructions */
} HcaInstruction;

typedef struct HcaAvxStore {
    uint64_t address;
    unsigned source; /* the vector register's number */
    unsigned first;  /* the first of its bytes that is stored */
    unsigned size;
    unsigned length; /* of the instruction, or as far as it was read */
} HcaAvxStore;

/* False for any other instruction, and for a store under a mask. */
bool hca_avx_store_decode(const HcaInstruction *instruction,
                          HcaAvxStore *store);

#endif
