/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A driver for tests, written from the specification. Tests include only this.
 */
#ifndef HCA_QTEST_DRIVER_H
#define HCA_QTEST_DRIVER_H

#include "command.h"
#include "port.h"
#include "scenario.h"
#include "virtual.h"
#include "work.h"

#endif
