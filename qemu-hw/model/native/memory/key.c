/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for memory keys. */
#include "memory/key.h"

#include "model/common/host.h"
#include "model/native/shared/command.h"

static const HcaKeyType types[] = {
    [HCA_KEY_PAGED] = HCA_PAGED_REGION,
    [HCA_KEY_PHYSICAL] = HCA_PHYSICAL_REGION,
    [HCA_KEY_DEVICE_MEMORY] = HCA_DEVICE_REGION,
    [HCA_KEY_FAST] = HCA_FAST_REGION,
    [HCA_KEY_WINDOW_1] = HCA_WINDOW_1,
    [HCA_KEY_WINDOW_2] = HCA_WINDOW_2,
    [HCA_KEY_ON_DEMAND] = HCA_TABLE_REGION,
    [HCA_KEY_INTEGRITY] = HCA_INTEGRITY_REGION,
};

/* Gives the mapping the entries that end the input. The caller frees them. */
static void *copy_entries(HcaCommand *command, size_t offset, __le32 count,
                          HcaMapping *mapping)
{
    uint64_t size = (uint64_t)hca_le32(count) * sizeof(__le64);
    void *entries;

    if (!hca_command_input_ends(command, offset + size)) {
        return NULL;
    }
    entries = g_memdup2((const uint8_t *)command->input + offset, size);
    hca_decode_pages(mapping, entries, hca_le32(count));
    return entries;
}

static HcaKey *find_key(HcaCommand *command, __le32 handle)
{
    return (HcaKey *)hca_command_object(command, HCA_KIND_REGION, handle);
}

/* Decodes a struct hca_key_context, and hands it to `use` if it is sound. */
static void decode_key_context(HcaCommand *command,
                               void (*use)(HcaCommand *command,
                                           const HcaKeyParams *params))
{
    const struct hca_key_context *input = command->input;
    uint32_t access = hca_le32(input->access);
    HcaKeyParams params = {
        .key_byte = input->key_byte,
        .capacity = hca_le32(input->capacity),
        .mapping = {
            .length = hca_le64(input->length),
            .first_byte = hca_le32(input->first_byte),
            .log_page_size = input->log_page_size,
        },
    };
    g_autofree G_GNUC_UNUSED void *entries =
        copy_entries(command, sizeof(*input), input->pages, &params.mapping);

    hca_command_reserved(command, !(access & ~HCA_ACCESS_DEFINED));
    params.pd = hca_command_object(command, HCA_KIND_PD, input->pd);
    if (hca_command_check(command,
                          input->type && input->type < G_N_ELEMENTS(types),
                          HCA_CMD_STAT_BAD_PARAMETER)) {
        params.type = types[input->type];
        hca_decode_access_and_iova(&params.mapping, access,
                                   hca_le64(input->iova));
        use(command, &params);
    }
}

static void create_from_params(HcaCommand *command, const HcaKeyParams *params)
{
    HcaKey *key;

    if (hca_command_result(
            command, hca_key_create(&command->host->function, params, &key))) {
        hca_command_return_handle(command, key->object.handle);
    }
}

static void create_key(HcaCommand *command)
{
    decode_key_context(command, create_from_params);
}

static void modify_from_params(HcaCommand *command, const HcaKeyParams *params)
{
    const struct hca_key_context *input = command->input;
    HcaKey *key = find_key(command, input->handle);

    if (key) {
        hca_command_result(command, hca_key_modify(key, params));
    }
}

static void modify_key(HcaCommand *command)
{
    decode_key_context(command, modify_from_params);
}

static void destroy_key(HcaCommand *command)
{
    HcaKey *key = find_key(command, hca_command_handle(command));

    if (key) {
        hca_command_result(command, hca_key_destroy(key));
    }
}

static void write_key_pages(HcaCommand *command)
{
    const struct hca_key_pages *input = command->input;
    HcaMapping mapping = { 0 };
    g_autofree void *entries =
        copy_entries(command, sizeof(*input), input->pages, &mapping);
    HcaKey *key = find_key(command, input->handle);

    if (key) {
        hca_command_result(command,
                           hca_key_write_pages(key, hca_le32(input->first),
                                               entries, mapping.page_count));
    }
}

const HcaCommandType hca_key_commands[] = {
    {
        .opcode = HCA_CMD_CREATE_KEY,
        .run = create_key,
        .input = sizeof(struct hca_key_context),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_key_context, reserved0),
                      HCA_FIELD(hca_key_context, reserved1) },
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_DESTROY_KEY, .run = destroy_key, HCA_TAKES_HANDLE },
    {
        .opcode = HCA_CMD_MODIFY_KEY,
        .run = modify_key,
        .input = sizeof(struct hca_key_context),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_key_context, reserved0),
                      HCA_FIELD(hca_key_context, reserved1) },
    },
    {
        .opcode = HCA_CMD_WRITE_KEY_PAGES,
        .run = write_key_pages,
        .input = sizeof(struct hca_key_pages),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_key_pages, reserved) },
    },
    { 0 },
};
