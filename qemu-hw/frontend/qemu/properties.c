/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a user can set on the device, and read from it. */
#include "qemu/osdep.h"

#include "frontend/qemu/device.h"

#include "frontend/qemu/compat.h"
#include "hw/pci/pci_bus.h"
#include "qapi/error.h"
#include "qapi/visitor.h"

#define DEFAULT_VECTORS 16
#define MAX_ACK_TIMEOUT_MS 60000

/*
 * A default GUID is locally administered, and leaves its low bits to ports.
 * An SRP target uses it as a service ID, and those from 0x02 are reserved.
 */
#define GUID_LOCAL (0x52ULL << 56)
#define GUID_RANDOM_BITS 0x00fffffffffff000ULL

/* Its default, which is also its maximum, is the model's. */
#define LIMIT(name, field)                                        \
    DEFINE_PROP_UNSIGNED_NODEFAULT(name, HcaDevice, config.field, \
                                   qdev_prop_uint32, uint32_t)
#define FEATURE(name, feature)                                                 \
    DEFINE_PROP_BIT64(name, HcaDevice, config.features, HCA_FEATURE_##feature, \
                      true)

static const Property properties[] = {
    DEFINE_PROP_UINT64("guid", HcaDevice, config.guid, 0),
    DEFINE_PROP_UINT64("port-guid1", HcaDevice, port_guids[0], 0),
    DEFINE_PROP_STRING("cable1", HcaDevice, cables[0]),
    DEFINE_PROP_STRING("link1", HcaDevice, link_names[0]),
    DEFINE_PROP_NETDEV("netdev", HcaDevice, netdevs[0].conf.peers),
    DEFINE_PROP_MACADDR("mac1", HcaDevice, netdevs[0].conf.macaddr),
    DEFINE_PROP_UINT32("vectors", HcaDevice, parent_obj.vectors,
                       DEFAULT_VECTORS),
    DEFINE_PROP_BOOL("poll", HcaDevice, polls, true),
    DEFINE_PROP_UINT32("vfs", HcaDevice, vfs, 0),
    DEFINE_PROP_UINT32("mtu", HcaDevice, mtu, HCA_MAX_MTU),
    DEFINE_PROP_UNSIGNED_NODEFAULT("min-ack-timeout", HcaDevice,
                                   config.min_ack_timeout, qdev_prop_uint32,
                                   uint32_t),
    LIMIT("max-qps", max_objects[HCA_KIND_QP]),
    LIMIT("max-cqs", max_objects[HCA_KIND_CQ]),
    LIMIT("max-mrs", max_objects[HCA_KIND_REGION]),
};

static const Property native_properties[] = {
    DEFINE_PROP_UINT32("ports", HcaDevice, ports, 1),
    DEFINE_PROP_UINT64("port-guid2", HcaDevice, port_guids[1], 0),
    DEFINE_PROP_STRING("cable2", HcaDevice, cables[1]),
    DEFINE_PROP_STRING("link2", HcaDevice, link_names[1]),
    DEFINE_PROP_NETDEV("netdev2", HcaDevice, netdevs[1].conf.peers),
    DEFINE_PROP_MACADDR("mac2", HcaDevice, netdevs[1].conf.macaddr),
    LIMIT("max-sges", max_sges),
    LIMIT("max-inline", max_inline),
    FEATURE("uc", UC),
    FEATURE("srq", SRQ),
    FEATURE("srq-resize", SRQ_RESIZE),
    FEATURE("xrc", XRC),
    FEATURE("atomics", ATOMICS),
    FEATURE("atomic-write", ATOMIC_WRITE),
    FEATURE("flush", FLUSH),
    FEATURE("fast-registration", FAST_REGISTRATION),
    FEATURE("windows", WINDOWS),
    FEATURE("reregistration", REREGISTRATION),
    FEATURE("device-memory", DEVICE_MEMORY),
    FEATURE("path-migration", PATH_MIGRATION),
    FEATURE("multicast", MULTICAST),
    FEATURE("block-loopback", BLOCK_LOOPBACK),
    FEATURE("cq-resize", CQ_RESIZE),
    FEATURE("cq-moderation", CQ_MODERATION),
    FEATURE("timestamps", TIMESTAMPS),
    FEATURE("checksum", CHECKSUM),
    FEATURE("lso", LSO),
    FEATURE("rss", RSS),
    FEATURE("vlan-offload", VLAN),
    FEATURE("counters", COUNTERS),
    FEATURE("on-demand-paging", PAGING),
    FEATURE("integrity", INTEGRITY),
    FEATURE("roce-v1", ROCE_V1),
    FEATURE("cnp", CNP),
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
};

typedef struct Counter {
    const char *name;
    const char *description;
    uint64_t (*read)(const HcaHost *host);
} Counter;

static const Counter counters[] = {
    { "broken-rules", "How often the driver broke a rule of the specification",
      hca_host_broken_rules },
    { "objects", "Live objects, with EQs and doorbell pages",
      hca_host_objects },
    { "firmware-pages", "Pages that the driver has given to the device",
      hca_host_firmware_pages },
};

static void get_counter(Object *object, Visitor *visitor, const char *name,
                        void *opaque, Error **errp)
{
    const Counter *counter = opaque;
    HcaDevice *hca = HCA(object);
    uint64_t value = 0;

    for (unsigned index = 0; hca_device_host(hca, index); index++) {
        value += counter->read(hca_device_host(hca, index));
    }

    visit_type_uint64(visitor, name, &value, errp);
}

void hca_properties_add(DeviceClass *dc)
{
    device_class_set_props(dc, properties);
    hca_device_capture_add_property(OBJECT_CLASS(dc));
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
        const Counter *counter = &counters[i];

        object_class_property_add(OBJECT_CLASS(dc), counter->name, "uint64",
                                  get_counter, NULL, NULL, (void *)counter);
        object_class_property_set_description(OBJECT_CLASS(dc), counter->name,
                                              counter->description);
    }
}

void hca_native_properties_add(DeviceClass *dc)
{
    device_class_set_props(dc, native_properties);
}

static bool may_differ_after_migration(const char *name)
{
    return g_str_equal(name, "poll") || g_str_equal(name, "min-ack-timeout") ||
           g_str_has_prefix(name, "cable") || g_str_has_prefix(name, "netdev");
}

static void note(HcaDevice *hca, const Property *list, size_t count,
                 GPtrArray *settings)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = list[i].name;
        g_autofree char *value = NULL;

        if (object_property_find(OBJECT(hca), name) &&
            !may_differ_after_migration(name)) {
            value =
                object_property_print(OBJECT(hca), name, false, &error_abort);
            g_ptr_array_add(settings, g_strdup_printf("%s=%s", name, value));
        }
    }
}

void hca_properties_note(HcaDevice *hca)
{
    GPtrArray *settings = g_ptr_array_new();

    note(hca, properties, ARRAY_SIZE(properties), settings);
    note(hca, native_properties, ARRAY_SIZE(native_properties), settings);
    g_ptr_array_add(settings, NULL);
    g_strfreev(hca->settings);
    hca->settings = (char **)g_ptr_array_free(settings, false);
}

static bool check_range(const char *name, uint32_t value, uint32_t least,
                        uint32_t most, Error **errp)
{
    if (value < least || value > most) {
        error_setg(errp, "%s=%u is out of range: use a value from %u to %u",
                   name, value, least, most);
        return false;
    }
    return true;
}

static bool check_limits(const HcaConfig *config, Error **errp)
{
    const uint32_t *objects = config->max_objects;
    HcaConfig full;

    config->model->configure(&full);
    return check_range("max-qps", objects[HCA_KIND_QP], 1,
                       full.max_objects[HCA_KIND_QP], errp) &&
           check_range("max-cqs", objects[HCA_KIND_CQ], 1,
                       full.max_objects[HCA_KIND_CQ], errp) &&
           check_range("max-mrs", objects[HCA_KIND_REGION], 1,
                       full.max_objects[HCA_KIND_REGION], errp) &&
           check_range("max-sges", config->max_sges, 2, full.max_sges, errp) &&
           check_range("max-inline", config->max_inline, 0, full.max_inline,
                       errp);
}

static bool check_vfs(HcaDevice *hca, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(hca);
    PCIBus *bus = pci_get_bus(pci);

    if (!check_range("vfs", hca->vfs, 0, HCA_MAX_FUNCTIONS - 1, errp)) {
        return false;
    }
    if (hca->vfs &&
        (!pci_bus_is_express(bus) || pci_bus_is_root(bus) || pci->devfn)) {
        error_setg(errp,
                   "vfs=%u needs a PCI Express link of its own: add a "
                   "pcie-root-port, and name it in bus=",
                   hca->vfs);
        return false;
    }
    return true;
}

static bool apply_mtu(HcaDevice *hca, Error **errp)
{
    for (uint8_t code = 1; code <= HCA_MAX_MTU_CODE; code++) {
        if (hca_mtu_bytes(code) == hca->mtu) {
            hca->config.max_mtu = code;
            return true;
        }
    }
    error_setg(errp,
               "mtu=%u is not an InfiniBand MTU: "
               "use 256, 512, 1024, 2048 or 4096",
               hca->mtu);
    return false;
}

static bool apply_guid(HcaConfig *config, Error **errp)
{
    if (config->guid >= UINT64_MAX - config->ports) {
        error_setg(errp,
                   "guid=0x%" PRIx64 " leaves no room for the port GUIDs "
                   "that follow it: use a lower one",
                   config->guid);
        return false;
    }
    if (!config->guid) {
        /* Not the guest's generator, which -seed makes equal between VMs. */
        uint64_t random = (uint64_t)g_random_int() << 32 | g_random_int();

        config->guid = GUID_LOCAL | (random & GUID_RANDOM_BITS);
    }
    return true;
}

bool hca_properties_apply(HcaDevice *hca, Error **errp)
{
    HcaDeviceClass *klass = HCA_GET_CLASS(hca);
    HcaConfig *config = &hca->config;

    if (!check_range("ports", hca->ports, 1, HCA_MAX_PORTS, errp) ||
        !check_range("vectors", hca->parent_obj.vectors, 1, HCA_MAX_VECTORS,
                     errp) ||
        !check_range("min-ack-timeout", config->min_ack_timeout, 0,
                     MAX_ACK_TIMEOUT_MS, errp) ||
        !check_vfs(hca, errp) || !check_limits(config, errp)) {
        return false;
    }
    config->ports = hca->ports;
    config->vfs = hca->vfs;
    for (size_t i = 0; i < ARRAY_SIZE(dependencies); i++) {
        if (!(config->features & 1ULL << dependencies[i].needs)) {
            config->features &= ~(1ULL << dependencies[i].feature);
        }
    }
    return apply_mtu(hca, errp) && apply_guid(config, errp) &&
           hca_port_types_apply(hca, errp) &&
           (!klass->fit || klass->fit(hca, errp));
}
