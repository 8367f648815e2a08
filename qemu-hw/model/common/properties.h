/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a user can set on an adapter. Tables name the properties, a front end
 * parses them into HcaOptions, and hca_options_apply() checks the result.
 */
#ifndef HCA_MODEL_COMMON_PROPERTIES_H
#define HCA_MODEL_COMMON_PROPERTIES_H

#include "model/common/model.h"

typedef struct HcaPortOptions {
    uint64_t guid;
    char *cable;
    char *link;
    HcaMac mac;
    bool has_netdev; /* the front end holds the back end itself */
} HcaPortOptions;

struct HcaOptions {
    HcaConfig config;
    uint32_t ports;
    uint32_t mtu;
    uint32_t vfs;
    uint32_t vectors;
    bool polls;
    char *speed;
    HcaPortOptions port[HCA_MAX_PORTS];
    /* From a front end that cannot have VFs. It completes "vfs=N needs ". */
    const char *vfs_need;
};

typedef enum HcaPropertyType {
    HCA_PROPERTY_UINT32,
    HCA_PROPERTY_UINT64,
    HCA_PROPERTY_BOOL,
    HCA_PROPERTY_STRING,
    HCA_PROPERTY_MAC,
    HCA_PROPERTY_FEATURE, /* bit `index` of the member */
    HCA_PROPERTY_NETDEV,  /* the network back end of port `index` */
} HcaPropertyType;

/* A table of these ends with a row that has no name. */
struct HcaProperty {
    const char *name;
    HcaPropertyType type;
    uint8_t index;
    /* The guest cannot see it, so it may differ after a migration. */
    bool host_only;
    /* Otherwise it starts as hca_options_init() leaves it. */
    bool has_default;
    uint64_t default_value;
    size_t offset; /* in HcaOptions */
};

#define HCA_PROPERTY(text, kind, member)         \
    .name = (text), .type = HCA_PROPERTY_##kind, \
    .offset = offsetof(HcaOptions, member)
#define HCA_DEFAULT(value) .has_default = true, .default_value = (value)
#define HCA_FEATURE_PROPERTY(text, feature)         \
    { HCA_PROPERTY(text, FEATURE, config.features), \
      .index = HCA_FEATURE_##feature, HCA_DEFAULT(true) }
/* Its default, which is also its maximum, is the model's. */
#define HCA_LIMIT_PROPERTY(text, member) \
    { HCA_PROPERTY(text, UINT32, config.member) }
#define HCA_PORT_PROPERTIES(number, netdev_name)                           \
    { HCA_PROPERTY("port-guid" #number, UINT64, port[(number) - 1].guid),  \
      HCA_DEFAULT(0) },                                                    \
        { HCA_PROPERTY("cable" #number, STRING, port[(number) - 1].cable), \
          .host_only = true },                                             \
        { HCA_PROPERTY("link" #number, STRING, port[(number) - 1].link) }, \
        { .name = (netdev_name),                                           \
          .type = HCA_PROPERTY_NETDEV,                                     \
          .index = (number) - 1,                                           \
          .host_only = true },                                             \
    {                                                                      \
        HCA_PROPERTY("mac" #number, MAC, port[(number) - 1].mac)           \
    }

/* Those that every model has, before its own. */
extern const HcaProperty hca_common_properties[];

void hca_options_init(HcaOptions *options, const HcaModel *model);
/* Checks the options, chooses what they leave open, and completes `config`. */
bool hca_options_apply(HcaOptions *options, GError **error);
/* Its step for the link type, the speed and the MAC of each port. */
bool hca_port_options_apply(HcaOptions *options, GError **error);

#endif
