/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file that shows a fabric, and follows the states of its links. */
#ifndef HCA_SWITCH_PICTURE_H
#define HCA_SWITCH_PICTURE_H

#include "fabric/fabric.h"

typedef struct Picture Picture;

/*
 * Draws it for the first time. The path's ending names the format: .dot and .gv
 * are written as they are, and any other is made by Graphviz's dot.
 */
Picture *picture_new(const HcaFabric *fabric, const char *path, GError **error);
/* Brings the file up to date once more. */
void picture_free(Picture *picture);

#endif
