/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that every model has, and the checks of their values. */
#include "model/common/properties.h"

#include "base/text.h"
#include "model/common/pci.h"

#include <inttypes.h>

/* One for events, and one for each CPU of any usual test guest. */
#define DEFAULT_VECTORS 16
/* With seven retries, a lost peer then shows within eight minutes. */
#define MAX_ACK_TIMEOUT_MS 60000

/*
 * A default GUID is locally administered, and leaves its low bits to ports.
 * An SRP target uses it as a service ID, and those from 0x02 are reserved.
 */
#define GUID_LOCAL (0x52ULL << 56)
#define GUID_RANDOM_BITS 0x00fffffffffff000ULL

const HcaProperty hca_common_properties[] = {
    { HCA_PROPERTY("guid", UINT64, config.guid), HCA_DEFAULT(0) },
    HCA_PORT_PROPERTIES(1, "netdev"),
    { HCA_PROPERTY("ports", UINT32, ports), HCA_DEFAULT(1) },
    HCA_PORT_PROPERTIES(2, "netdev2"),
    { HCA_PROPERTY("speed", STRING, speed) },
    { HCA_PROPERTY("zero-vf-guids", BOOL, config.zero_vf_guids),
      HCA_DEFAULT(false) },
    { HCA_PROPERTY("vectors", UINT32, vectors), HCA_DEFAULT(DEFAULT_VECTORS) },
    { HCA_PROPERTY("poll", BOOL, polls), HCA_DEFAULT(true), .host_only = true },
    { HCA_PROPERTY("vfs", UINT32, vfs), HCA_DEFAULT(0) },
    { HCA_PROPERTY("mtu", UINT32, mtu), HCA_DEFAULT(HCA_MAX_MTU) },
    { HCA_PROPERTY("min-ack-timeout", UINT32, config.min_ack_timeout),
      .host_only = true },
    HCA_LIMIT_PROPERTY("max-qps", max_objects[HCA_KIND_QP]),
    HCA_LIMIT_PROPERTY("max-cqs", max_objects[HCA_KIND_CQ]),
    HCA_LIMIT_PROPERTY("max-mrs", max_objects[HCA_KIND_REGION]),
    { 0 },
};

static const struct {
    HcaFeature feature;
    HcaFeature needs;
} dependencies[] = {
    { HCA_FEATURE_SRQ_RESIZE, HCA_FEATURE_SRQ },
    { HCA_FEATURE_XRC, HCA_FEATURE_SRQ },
    { HCA_FEATURE_BLOCK_LOOPBACK, HCA_FEATURE_MULTICAST },
    { HCA_FEATURE_LSO, HCA_FEATURE_CHECKSUM },
    { HCA_FEATURE_INTEGRITY, HCA_FEATURE_FAST_REGISTRATION },
    { HCA_FEATURE_SQD, HCA_FEATURE_INTEGRITY },
    { HCA_FEATURE_MEMORY_FAULTS, HCA_FEATURE_PAGING },
    { HCA_FEATURE_TAG_MATCHING, HCA_FEATURE_SRQ },
};

void hca_options_init(HcaOptions *options, const HcaModel *model)
{
    options->ports = 1;
    model->configure(&options->config);
}

static bool check_range(const char *name, uint32_t value, uint32_t least,
                        uint32_t most, GError **error)
{
    if (value < least || value > most) {
        return hca_refuse(error,
                          "%s=%u is out of range: use a value from %u to %u",
                          name, value, least, most);
    }
    return true;
}

static bool check_limits(const HcaConfig *config, GError **error)
{
    const uint32_t *objects = config->max_objects;
    HcaConfig full;

    config->model->configure(&full);
    return check_range("max-qps", objects[HCA_KIND_QP], 1,
                       full.max_objects[HCA_KIND_QP], error) &&
           check_range("max-cqs", objects[HCA_KIND_CQ], 1,
                       full.max_objects[HCA_KIND_CQ], error) &&
           check_range("max-mrs", objects[HCA_KIND_REGION], 1,
                       full.max_objects[HCA_KIND_REGION], error) &&
           check_range("max-sges", config->max_sges, 2, full.max_sges, error) &&
           check_range("max-inline", config->max_inline, 0, full.max_inline,
                       error);
}

static bool check_vfs(const HcaOptions *options, GError **error)
{
    unsigned pfs = options->config.pf_per_port ? options->ports : 1;

    if (pfs > 1 && options->vfs_need) {
        return hca_refuse(error, "ports=%u makes two PFs, and needs %s", pfs,
                          options->vfs_need);
    }
    return check_range("vfs", options->vfs, 0, HCA_MAX_FUNCTIONS / pfs - 1,
                       error) &&
           (!options->vfs || !options->vfs_need ||
            hca_refuse(error, "vfs=%u needs %s", options->vfs,
                       options->vfs_need));
}

static bool apply_mtu(HcaOptions *options, GError **error)
{
    for (uint8_t code = 1; code <= HCA_MAX_MTU_CODE; code++) {
        if (hca_mtu_bytes(code) == options->mtu) {
            options->config.max_mtu = code;
            return true;
        }
    }
    return hca_refuse(error,
                      "mtu=%u is not an InfiniBand MTU: "
                      "use 256, 512, 1024, 2048 or 4096",
                      options->mtu);
}

static bool apply_guid(HcaConfig *config, GError **error)
{
    if (config->guid >= UINT64_MAX - config->ports) {
        return hca_refuse(error,
                          "guid=0x%" PRIx64
                          " leaves no room for the port GUIDs "
                          "that follow it: use a lower one",
                          config->guid);
    }
    if (!config->guid) {
        /* Not the guest's generator, which -seed makes equal between VMs. */
        uint64_t random = (uint64_t)g_random_int() << 32 | g_random_int();

        config->guid = GUID_LOCAL | (random & GUID_RANDOM_BITS);
    }
    return true;
}

bool hca_options_apply(HcaOptions *options, GError **error)
{
    HcaConfig *config = &options->config;
    const HcaModel *model = config->model;

    if (!check_range("ports", options->ports, 1, HCA_MAX_PORTS, error) ||
        !check_range("vectors", options->vectors, 1,
                     model->pci->msix.max_vectors, error) ||
        !check_range("min-ack-timeout", config->min_ack_timeout, 0,
                     MAX_ACK_TIMEOUT_MS, error) ||
        !check_vfs(options, error) || !check_limits(config, error)) {
        return false;
    }
    config->ports = options->ports;
    config->vfs = options->vfs;
    for (size_t i = 0; i < G_N_ELEMENTS(dependencies); i++) {
        if (!(config->features & 1ULL << dependencies[i].needs)) {
            config->features &= ~(1ULL << dependencies[i].feature);
        }
    }
    return apply_mtu(options, error) && apply_guid(config, error) &&
           hca_port_options_apply(options, error) &&
           (!model->check_options || model->check_options(options, error));
}
