/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-ctl power, which the launcher carries out. */
#ifndef HCA_CTL_POWER_H
#define HCA_CTL_POWER_H

#include "nodes.h"

/* Returns when the chosen nodes are off, or ready for use again. */
bool power_switch(const Nodes *nodes, char **words, GError **error);

#endif
