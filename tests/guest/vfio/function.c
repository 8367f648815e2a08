/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "function.h"

#include <hca/capabilities.h>
#include <hca/port_registers.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define PAGES_PER_GIFT 64

void pause_or_give_up(double start, const char *complaint)
{
    if (now_seconds() > start + PATIENCE_SECONDS) {
        fail("%s", complaint);
    }
    usleep(1000);
}

void function_submit(Function *function, uint16_t opcode, const void *input,
                     size_t input_length, size_t output_length)
{
    struct hca_command_slot *slot = function->slots.memory;
    struct hca_mailbox *mailbox = function->mailboxes.memory;
    uint8_t bytes[HCA_COMMAND_INLINE + HCA_MAILBOX_DATA] = { 0 };

    if (input) {
        memcpy(bytes, input, input_length);
    }
    *slot = (struct hca_command_slot){
        .opcode = opcode,
        .input_length = input_length,
        .output_length = output_length,
        .input_mailbox = function->mailboxes.address,
        .output_mailbox = function->mailboxes.address + sizeof(*mailbox),
        .owner = HCA_OWNER_DEVICE,
    };
    memcpy(slot->input, bytes, HCA_COMMAND_INLINE);
    memcpy(mailbox->data, bytes + HCA_COMMAND_INLINE, HCA_MAILBOX_DATA);
    atomic_thread_fence(memory_order_release);
    function->registers->command_doorbell = BIT(0);
}

void function_command(Function *function, uint16_t opcode, const void *input,
                      size_t input_length, void *output, size_t output_length)
{
    struct hca_command_slot *slot = function->slots.memory;
    struct hca_mailbox *mailboxes = function->mailboxes.memory;
    uint8_t bytes[HCA_COMMAND_INLINE + HCA_MAILBOX_DATA];

    function_submit(function, opcode, input, input_length, output_length);
    AWAIT(__atomic_load_n(&slot->owner, __ATOMIC_ACQUIRE) == HCA_OWNER_DRIVER);
    if (slot->status != HCA_STATUS_OK) {
        fail("command %#x ended with status %#x", opcode, slot->status);
    }
    memcpy(bytes, slot->output, HCA_COMMAND_INLINE);
    memcpy(bytes + HCA_COMMAND_INLINE, mailboxes[1].data, HCA_MAILBOX_DATA);
    if (output) {
        memcpy(output, bytes, output_length);
    }
}

uint32_t function_create(Function *function, uint16_t opcode, const void *input,
                         size_t input_length)
{
    struct hca_handle output;

    function_command(function, opcode, input, input_length, &output,
                     sizeof(output));
    return output.handle;
}

static void give_pages(Function *function)
{
    Dma pages = vfio_alloc(&function->vfio, PAGES_PER_GIFT);
    struct {
        struct hca_page_list head;
        __le64 addresses[PAGES_PER_GIFT];
    } list = { .head.count = PAGES_PER_GIFT };

    for (size_t i = 0; i < PAGES_PER_GIFT; i++) {
        list.addresses[i] = pages.address + i * HCA_PAGE_SIZE;
    }
    function_command(function, HCA_CMD_GIVE_PAGES, &list, sizeof(list), NULL,
                     0);
}

static void give_wanted_pages(Function *function)
{
    struct hca_page_status status;

    function_command(function, HCA_CMD_QUERY_PAGES, NULL, 0, &status,
                     sizeof(status));
    for (int32_t left = status.wanted; left > 0; left -= PAGES_PER_GIFT) {
        give_pages(function);
    }
}

static struct hca_reg_port_status port_status(Function *function)
{
    struct hca_register_access input = { .id = HCA_REG_PORT_STATUS, .port = 1 };
    struct hca_reg_port_status status;

    function_command(function, HCA_CMD_READ_REGISTER, &input, sizeof(input),
                     &status, sizeof(status));
    return status;
}

static void initialize(Function *function)
{
    struct hca_query_caps query = { .group = HCA_CAPS_GENERAL };
    struct hca_init_hca init = { .log_doorbell_page_size = HCA_LOG_PAGE_SIZE };
    struct hca_general_caps caps;

    function_command(function, HCA_CMD_ENABLE_HCA, NULL, 0, NULL, 0);
    give_wanted_pages(function);
    function_command(function, HCA_CMD_QUERY_CAPS, &query, sizeof(query), &caps,
                     sizeof(caps));
    if (!(caps.capabilities & HCA_CAP_VIRTUAL)) {
        fail("this is a physical function: name a virtual one");
    }
    give_wanted_pages(function);
    function_command(function, HCA_CMD_INIT_HCA, &init, sizeof(init), NULL, 0);
    /* In advance for our few objects, as no EQ will take page events. */
    give_pages(function);
}

void function_start(Function *function, const char *name)
{
    vfio_open(&function->vfio, name);
    function->registers = vfio_map_bar(&function->vfio, HCA_BAR_CONTROL);
    function->doorbells = vfio_map_bar(&function->vfio, HCA_BAR_DOORBELLS);
    if (function->registers->magic != HCA_MAGIC) {
        fail("%s is not an hca function", name);
    }
    function->slots = vfio_alloc(&function->vfio, 1);
    function->mailboxes = vfio_alloc(&function->vfio, 1);
    function->registers->command_queue_low = function->slots.address;
    function->registers->command_queue_high = function->slots.address >> 32;
    initialize(function);
    AWAIT(port_status(function).state == IBV_PORT_ACTIVE);
    function->lid = port_status(function).lid;
}
