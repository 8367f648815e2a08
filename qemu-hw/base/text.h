/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one reader of topology and fault files, and safe ways to print them. */
#ifndef HCA_BASE_TEXT_H
#define HCA_BASE_TEXT_H

#include <glib.h>
#include <stdbool.h>

#define HCA_TEXT_ERROR g_quark_from_static_string("hca-text")

typedef enum HcaTextError {
    HCA_TEXT_UNREADABLE,
    HCA_TEXT_TOO_LARGE,
} HcaTextError;

/* The caller frees what any of these returns. No error names the file. */

/*
 * A file's text without what a terminal, pager or editor has added. Lines keep
 * their numbers, and end in LF. UTF-16 becomes UTF-8; other bytes stay.
 */
char *hca_text_clean(const char *bytes, size_t length, GError **error);
/*
 * The same from a file or a pipe, where "-" is standard input. It may have
 * `room` bytes, and its size is taken off that.
 */
char *hca_text_read(const char *path, size_t *room, GError **error);

/* For messages: one line of UTF-8, with \xNN for each byte that is unseen. */
char *hca_text_printable(const char *text);
/* For data: \xNN for control codes only, other than tabs and line ends. */
char *hca_text_escape_controls(const char *text);

/* Sets the error for a bad option or rule, and returns false. */
bool hca_refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
