/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a file as people save or paste it into plain lines. */
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define EIGHT_BIT_CSI 0x9b

/* ECMA-48: colours and other control sequences, window titles, and the rest. */
#define ESCAPE_SEQUENCE                                                 \
    "\\e(?:\\[[0-?]*+[ -/]*+[@-~]|\\][^\\a\\e\\r\\n]*+(?:\\a|\\e\\\\)|" \
    "[()][0-~]|[=>78M])"
#define BLANK "(?:[ \\t]|\\xc2?\\xa0)"
/* As [me@host dir], me@host:dir, host:dir, bash-5.2 and PS C:\dir. */
#define PROMPT_PLACE                                                \
    "\\[[\\w.-]++@[^]\\n]*+\\]|[\\w.-]++(?:@|:[~/])[^$#%>;=\\n]*+|" \
    "-?\\w*sh-[\\d.]++|(?:PS |[A-Z]:\\\\)[^>\\n]*+"
/* With any other command, the line may be a rule or a record that was meant. */
#define SHOWING_COMMAND                                                       \
    "(?![^\\n]*hca-ctl)(?:(?:sudo|ssh)" BLANK                                 \
    "[^\\n]{0,200}?)?(?:/usr/s?bin/)?"                                        \
    "\\b(?:cat|less|more|head|tail|grep|type|Get-Content|ibnetdiscover|exit)" \
    "(?:" BLANK "[^\\n]*+)?"
#define PROMPT                                                    \
    "(?:\\([\\w.-]++\\) )?(?:" PROMPT_PLACE ")?[$#%>]" BLANK "*+" \
    "(?:" SHOWING_COMMAND ")?"
#define PAGER_STATUS "[:~]|\\(END\\)|lines \\d++-\\d[^\\n]*+"
#define SCRIPT_NOTE "Script (?:started|done) on [^\\n]*+"
#define CODE_FENCE "```\\w*+"

/* In this order. Together they leave every valid record and rule as it is.
 */
static const struct {
    const char *pattern;
    const char *replacement;
} cleanups[] = {
    { ESCAPE_SEQUENCE, "" },
    /* A file that was converted twice has CR CR LF. */
    { "\\r(?:\\r?\\n)?", "\n" },
    /* Files that were joined have byte order marks in the middle too. */
    { "^(?:\\xef\\xbb\\xbf|--More--(?:\\(\\d++%\\))?[\\x08 ]*+)++", "" },
    /* The end of a file under DOS. */
    { "\\x1a\\z", "" },
    /* A line that begins with # is a comment to its grammar, and stays. */
    { "^" BLANK "*+(?!#)(?:" PROMPT "|" PAGER_STATUS "|" SCRIPT_NOTE
      "|" CODE_FENCE ")" BLANK "*+$",
      "" },
};

static char *unreadable(GError **error, const char *cause)
{
    g_set_error_literal(error, HCA_TEXT_ERROR, HCA_TEXT_UNREADABLE, cause);
    return NULL;
}

static char *decode(const char *bytes, size_t length, GError **error)
{
    g_autofree char *converted = NULL;

    if (length >= 2 &&
        (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) {
        bytes = converted = g_convert(bytes, (gssize)length, "UTF-8", "UTF-16",
                                      NULL, &length, NULL);
        if (!converted) {
            return unreadable(error, "it is broken UTF-16: save it as UTF-8");
        }
    }
    return length && memchr(bytes, 0, length)
               ? unreadable(error, "it holds NUL bytes: save it as UTF-8 text")
               : g_strndup(length ? bytes : "", length);
}

char *hca_text_clean(const char *bytes, size_t length, GError **error)
{
    char *text = decode(bytes, length, error);

    for (size_t i = 0; text && i < G_N_ELEMENTS(cleanups); i++) {
        g_autoptr(GRegex) regex = g_regex_new(
            cleanups[i].pattern,
            G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_NEWLINE_LF, 0, NULL);
        g_autofree char *before = text;

        text = g_regex_replace_literal(regex, before, -1, 0,
                                       cleanups[i].replacement, 0, error);
    }
    return text;
}

char *hca_text_read(const char *path, size_t *room, GError **error)
{
    bool is_input = strcmp(path, "-") == 0;
    FILE *file = is_input ? stdin : fopen(path, "rbe");
    g_autoptr(GString) bytes = NULL;
    char block[BUFSIZ];
    size_t count = sizeof(block);
    int cause;

    if (!file) {
        return unreadable(error, g_strerror(errno));
    }
    bytes = g_string_new(NULL);
    while (count == sizeof(block) && bytes->len <= *room) {
        count = fread(block, 1, sizeof(block), file);
        g_string_append_len(bytes, block, (gssize)count);
    }
    cause = ferror(file) ? errno : 0;
    if (!is_input) {
        (void)fclose(file);
    }
    if (cause) {
        return unreadable(error, g_strerror(cause));
    }
    if (bytes->len > *room) {
        g_set_error(error, HCA_TEXT_ERROR, HCA_TEXT_TOO_LARGE,
                    "it is larger than %g MiB", (double)*room / (1 << 20));
        return NULL;
    }
    *room -= bytes->len;
    return hca_text_clean(bytes->str, bytes->len, error);
}

static char *escape(const char *text, bool is_message)
{
    GString *escaped = g_string_new(NULL);

    while (*text) {
        gunichar letter = g_utf8_get_char_validated(text, -1);
        bool valid = g_unichar_validate(letter);
        const char *end = valid ? g_utf8_next_char(text) : text + 1;
        bool stays;

        if (!valid) {
            stays = !is_message && (guchar)*text != EIGHT_BIT_CSI;
        } else if (is_message) {
            stays = letter == '\t' || g_unichar_isprint(letter);
        } else {
            stays =
                letter == '\t' || letter == '\n' || !g_unichar_iscntrl(letter);
        }
        for (; text < end; text++) {
            if (stays) {
                g_string_append_c(escaped, *text);
            } else {
                g_string_append_printf(escaped, "\\x%02x", (guchar)*text);
            }
        }
    }
    return g_string_free(escaped, false);
}

char *hca_text_printable(const char *text)
{
    return g_strdelimit(escape(text, true), "\t", ' ');
}

char *hca_text_escape_controls(const char *text)
{
    return escape(text, false);
}

bool hca_refuse(GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(G_OPTION_ERROR,
                                                G_OPTION_ERROR_BAD_VALUE,
                                                format, arguments));
    va_end(arguments);
    return false;
}
