/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native host interface. */
#ifndef HCA_NATIVE_NATIVE_H
#define HCA_NATIVE_NATIVE_H

#include "model/common/model.h"

extern const HcaModel hca_native_model;

#endif
