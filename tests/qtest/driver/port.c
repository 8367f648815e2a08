/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "port.h"
#include "command.h"
#include "queues.h"

#define PKEYS_PER_BLOCK 32
#define DIRECTION_BIT 0x8000

QEMU_BUILD_BUG_ON(sizeof(Mad) != HCA_MAD_SIZE);

uint8_t register_read(Card *card, uint16_t id, uint8_t port, uint32_t index,
                      void *value, size_t length)
{
    struct hca_register_access input = { .id = id,
                                         .port = port,
                                         .index = index };

    return command(card, HCA_CMD_READ_REGISTER, &input, sizeof(input), value,
                   length);
}

uint8_t register_write(Card *card, uint16_t id, uint8_t port, const void *value,
                       size_t length)
{
    struct hca_register_access *input = test_alloc(sizeof(*input) + length);

    input->id = id;
    input->port = port;
    memcpy(input->value, value, length);
    return command(card, HCA_CMD_WRITE_REGISTER, input, sizeof(*input) + length,
                   NULL, 0);
}

struct hca_reg_port_status port_status(Card *card, uint8_t port)
{
    struct hca_reg_port_status status = { 0 };

    assert_status(register_read(card, HCA_REG_PORT_STATUS, port, 0, &status,
                                sizeof(status)),
                  OK);
    return status;
}

struct hca_reg_gid port_gid(Card *card, uint8_t port, uint32_t index)
{
    struct hca_reg_gid gid = { 0 };

    assert_status(
        register_read(card, HCA_REG_GID, port, index, &gid, sizeof(gid)), OK);
    return gid;
}

void port_set_up(Card *card, uint8_t port, bool up)
{
    struct hca_reg_port_admin admin = { .up = up };

    assert_status(
        register_write(card, HCA_REG_PORT_ADMIN, port, &admin, sizeof(admin)),
        OK);
}

Mad mad_new(uint8_t class, uint8_t method, uint16_t attribute,
            uint32_t modifier)
{
    static uint64_t last_transaction;

    return (Mad){
        .base_version = 1,
        .class = class,
        .class_version = 1,
        .method = method,
        .transaction = cpu_to_be64(++last_transaction),
        .attribute = cpu_to_be16(attribute),
        .modifier = cpu_to_be32(modifier),
    };
}

uint8_t mad_process(Card *card, uint8_t port, uint8_t flags, Mad *mad)
{
    struct hca_process_mad input = { .port = port, .flags = flags };
    struct hca_mad_result output = { 0 };

    memcpy(input.mad, mad, sizeof(*mad));
    assert_status(command(card, HCA_CMD_PROCESS_MAD, &input, sizeof(input),
                          &output, sizeof(output)),
                  OK);
    if (output.disposition == HCA_MAD_REPLY) {
        memcpy(mad, output.mad, sizeof(*mad));
    }
    return output.disposition;
}

static Mad transact(Card *card, uint8_t port, Mad mad)
{
    g_assert_cmpuint(mad_process(card, port, HCA_MAD_IGNORE_MKEY, &mad), ==,
                     HCA_MAD_REPLY);
    g_assert_cmphex(mad.method, ==, MAD_GET_RESPONSE);
    g_assert_cmphex(be16_to_cpu(mad.status) & ~DIRECTION_BIT, ==, 0);
    return mad;
}

Mad smp_get(Card *card, uint8_t port, uint16_t attribute, uint32_t modifier)
{
    return transact(card, port,
                    mad_new(MAD_CLASS_SMP, MAD_GET, attribute, modifier));
}

void smp_set(Card *card, uint8_t port, Mad mad)
{
    mad.method = MAD_SET;
    mad.status = 0;
    transact(card, port, mad);
}

Mad port_info(Card *card, uint8_t port)
{
    Mad info = smp_get(card, port, SMP_PORT_INFO, port);

    info.data[PORT_INFO_STATE] &= 0xf0;
    info.data[PORT_INFO_PHYSICAL_STATE] = 0;
    return info;
}

void port_set_pkey(Card *card, uint8_t port, unsigned index, uint16_t pkey)
{
    Mad block = smp_get(card, port, SMP_PKEY_TABLE, index / PKEYS_PER_BLOCK);

    stw_be_p(&block.data[index % PKEYS_PER_BLOCK * sizeof(pkey)], pkey);
    smp_set(card, port, block);
    expect_port_change(card, port, HCA_PORT_CHANGE_PKEY);
}

void port_await(Card *card, uint8_t port, uint8_t state)
{
    WAIT_UNTIL(port_status(card, port).state == state);
}

void port_activate(Card *card, uint8_t port, uint16_t lid)
{
    uint32_t changes;
    Mad info;

    port_await(card, port, PORT_INIT);
    info = port_info(card, port);
    stw_be_p(&info.data[PORT_INFO_LID], lid);
    stw_be_p(&info.data[PORT_INFO_SM_LID], 1);
    info.data[PORT_INFO_MTU_AND_SM_SL] = port_status(card, port).max_mtu << 4;
    info.data[PORT_INFO_STATE] |= PORT_ARMED;
    smp_set(card, port, info);
    info = port_info(card, port);
    info.data[PORT_INFO_STATE] |= PORT_ACTIVE;
    smp_set(card, port, info);
    card->lid[port] = lid;
    do {
        changes = expect_event(card, PORT_CHANGE, port);
    } while (!(changes & HCA_PORT_CHANGE_ACTIVE));
}

void expect_port_change(Card *card, uint8_t port, uint32_t changes)
{
    uint32_t seen = 0;

    while ((seen & changes) != changes) {
        seen |= expect_event(card, PORT_CHANGE, port);
    }
    g_assert_cmphex(seen, ==, changes);
}
