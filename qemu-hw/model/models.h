/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The models, for a front end to offer. */
#ifndef HCA_MODEL_MODELS_H
#define HCA_MODEL_MODELS_H

#include "model/common/model.h"

/* It ends with NULL. */
extern const HcaModel *const hca_models[];

#endif
