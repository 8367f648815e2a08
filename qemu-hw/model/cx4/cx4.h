/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The host interface of a ConnectX-4, for that card's stock drivers. */
#ifndef HCA_CX4_CX4_H
#define HCA_CX4_CX4_H

#include "model/common/model.h"

extern const HcaModel hca_cx4_model;

#endif
