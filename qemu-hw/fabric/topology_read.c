/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The syntax of topology files. Descriptions are bytes, of any encoding. */
#include "fabric/topology.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_LINE 4096
#define MAX_INCLUDE_DEPTH 8
#define MAX_FILES 4096
#define UTF8_MARK "\xef\xbb\xbf"

/* A space in a pattern stands for any blanks, a no-break space among them. */
#define BLANKS "(?:\\s|\\xc2?\\xa0)*+"
#define HEX "(?:0x)?([0-9a-f]{1,16})"
#define GUID " (?:\\( " HEX " \\))?"
#define PORT " \\[ (\\d{1,9}) \\] (?:\\[ ext \\d+ \\])?" GUID
#define NAME " \"([^\"]+)\""
#define COMMENT " (?:# (.*))?$"

typedef enum Pattern {
    LINE_IGNORED,
    LINE_SETTING,
    LINE_NODE,
    LINE_PORT,
    LINE_INCLUDE,
    LINE_COMMAND,
    LINE_KINDS,
    SWITCH_COMMENT = LINE_KINDS,
    NODE_COMMENT,
    LID_COMMENT,
    RATE_COMMENT,
    LINK_OPTION,
    PATTERNS,
} Pattern;

static const char *const patterns[PATTERNS] = {
    /* With the headings of `ibnetdiscover -g`, and warnings saved by 2>&1. */
    [LINE_IGNORED] =
        "^ (?:$|#|\\x1a|chassis \\d|non-chassis nodes|hostname:|ibwarn:|\\S+\\.c:\\d+;)",
    [LINE_SETTING] =
        "^ (vendid|devid|sysimgguid|(?:switch|h?ca|rt|router)guid) = " HEX GUID
            COMMENT,
    [LINE_NODE] = "^ (switch|h?ca|rt|router) (\\d{1,9})" NAME COMMENT,
    [LINE_PORT] = "^" PORT NAME PORT "((?: [wse] = \\d+)*)" COMMENT,
    [LINE_INCLUDE] = "^ include\\s \"?([^\"#]*[^\"#\\s])\"?" COMMENT,
    [LINE_COMMAND] = "^ do\\s",
    [SWITCH_COMMENT] = "^\"(.*)\" (base|enhanced) port 0 lid (\\d{1,9})",
    [NODE_COMMENT] = "^\"(.*)\"",
    [LID_COMMENT] = "^lid (\\d{1,9}) lmc",
    [RATE_COMMENT] = "^.*\" lid \\d+\\s (\\d+)x([a-z]DR)",
    [LINK_OPTION] = "([wse]) = (\\d+)",
};

/* What the lines before a node's own say of it. */
typedef struct Settings {
    HcaNodeType type; /* that its GUID was given for, or 0 */
    uint64_t guid;
    uint64_t port_guid;
    uint64_t system_image_guid;
    uint32_t vendor_id;
    uint16_t device_id;
} Settings;

typedef struct Reader {
    HcaTopology *topology;
    GRegex *patterns[PATTERNS];
    GArray *links;
    HcaPlanNode *node; /* the latest */
    Settings settings;
    HcaSource source;
    unsigned depth;
    unsigned files;
    size_t bytes;
    size_t ports;
    GError **error;
} Reader;

#define REFUSE(reader, ...) \
    hca_topology_refuse((reader)->error, (reader)->source, __VA_ARGS__)

/* The pattern's groups, or NULL. There are always enough, if only empty ones.
 */
static GStrv match(const Reader *reader, Pattern pattern, const char *text)
{
    g_autoptr(GMatchInfo) info = NULL;
    int count = g_regex_get_capture_count(reader->patterns[pattern]) + 1;
    GStrv groups;

    if (!g_regex_match(reader->patterns[pattern], text, 0, &info)) {
        return NULL;
    }
    groups = g_new0(char *, count + 1U);
    for (int i = 0; i < count; i++) {
        char *group = g_match_info_fetch(info, i);

        groups[i] = group ? group : g_strdup("");
    }
    return groups;
}

static uint64_t hex(const char *digits)
{
    return g_ascii_strtoull(digits, NULL, 16);
}

static unsigned decimal(const char *digits)
{
    return (unsigned)g_ascii_strtoull(digits, NULL, 10);
}

static uint16_t unicast_lid(const char *digits)
{
    return decimal(digits) < HCA_FIRST_MULTICAST_LID ? (uint16_t)decimal(digits)
                                                     : 0;
}

static HcaNodeType type_of(const char *word)
{
    char initial = g_ascii_tolower(word[0]);

    if (initial == 's') {
        return HCA_NODE_SWITCH;
    }
    return initial == 'r' ? HCA_NODE_ROUTER : HCA_NODE_ADAPTER;
}

static const char *keep(Reader *reader, const char *text)
{
    return g_string_chunk_insert(reader->topology->strings, text);
}

/* A name that holds a GUID is the same in either case. */
static const char *keep_name(Reader *reader, const char *name)
{
    char *kept = g_string_chunk_insert(reader->topology->strings, name);

    if (hca_guid_in_name(name)) {
        g_snprintf(kept, strlen(name) + 1, "%c-%016" PRIx64,
                   g_ascii_toupper(name[0]), hca_guid_in_name(name));
    }
    return kept;
}

static bool read_nothing(Reader *reader, GStrv groups)
{
    return true;
}

static bool read_setting(Reader *reader, GStrv groups)
{
    Settings *settings = &reader->settings;
    const char *key = groups[1];
    uint64_t value = hex(groups[2]);

    if (!g_ascii_strcasecmp(key, "vendid")) {
        settings->vendor_id = (uint32_t)value;
        return value < 1 << 24 ||
               REFUSE(reader, "a vendid has at most 6 digits");
    }
    if (!g_ascii_strcasecmp(key, "devid")) {
        settings->device_id = (uint16_t)value;
        return value <= UINT16_MAX ||
               REFUSE(reader, "a devid has at most 4 digits");
    }
    if (!g_ascii_strcasecmp(key, "sysimgguid")) {
        settings->system_image_guid = value;
        return true;
    }
    if (settings->type) {
        return REFUSE(reader, "a second GUID, with no node for the first");
    }
    settings->type = type_of(key);
    settings->guid = value;
    settings->port_guid = hex(groups[3]);
    return true;
}

static void describe(Reader *reader, HcaPlanNode *node, const char *comment)
{
    g_auto(GStrv) of_switch = match(reader, SWITCH_COMMENT, comment);
    g_auto(GStrv) of_any = match(reader, NODE_COMMENT, comment);

    node->description = node->name;
    if (of_switch && node->type == HCA_NODE_SWITCH) {
        node->description = keep(reader, of_switch[1]);
        node->enhanced_port0 = g_ascii_tolower(of_switch[2][0]) == 'e';
        node->ports[0].lid = unicast_lid(of_switch[3]);
    } else if (of_any) {
        node->description = keep(reader, of_any[1]);
    }
}

static bool may_add_node(Reader *reader, HcaNodeType type, const char *name,
                         unsigned ports)
{
    const HcaPlanNode *twin =
        g_hash_table_lookup(reader->topology->by_name, name);

    if (twin) {
        return REFUSE(reader, "\"%s\" is defined on line %u already", name,
                      twin->source.line);
    }
    if (!ports || ports > HCA_MAX_SWITCH_PORTS) {
        return REFUSE(reader, "a node has 1 to %u ports, not %u",
                      HCA_MAX_SWITCH_PORTS, ports);
    }
    if (reader->settings.type && reader->settings.type != type) {
        return REFUSE(reader,
                      "the GUID before this line is for another kind of node");
    }
    reader->ports += ports;
    if (reader->topology->nodes->len == HCA_TOPOLOGY_MAX_NODES ||
        reader->ports > HCA_TOPOLOGY_MAX_PORTS) {
        return REFUSE(reader, "a topology has at most %u nodes and %u ports",
                      HCA_TOPOLOGY_MAX_NODES, HCA_TOPOLOGY_MAX_PORTS);
    }
    return true;
}

static bool read_node(Reader *reader, GStrv groups)
{
    const Settings *settings = &reader->settings;
    HcaNodeType type = type_of(groups[1]);
    unsigned ports = decimal(groups[2]);
    const char *name = keep_name(reader, groups[3]);
    HcaPlanNode *node;

    if (!may_add_node(reader, type, name, ports)) {
        return false;
    }
    node = g_malloc0(sizeof(*node) + (ports + 1) * sizeof(HcaPlanPort));
    *node = (HcaPlanNode){
        .type = type,
        .index = reader->topology->nodes->len,
        .name = name,
        .guid = settings->guid ? settings->guid : hca_guid_in_name(name),
        .system_image_guid = settings->system_image_guid,
        .vendor_id = settings->vendor_id,
        .device_id = settings->device_id,
        .port_count = (uint8_t)ports,
        .source = reader->source,
    };
    node->ports[0].guid = settings->port_guid;
    describe(reader, node, groups[4]);
    g_ptr_array_add(reader->topology->nodes, node);
    g_hash_table_insert(reader->topology->by_name, (char *)name, node);
    reader->node = node;
    reader->settings = (Settings){ 0 };
    return true;
}

static const HcaRateName *find_rate(const HcaRateName *rates, const char *name)
{
    while (rates->name && g_ascii_strcasecmp(rates->name, name) != 0) {
        rates++;
    }
    return rates->name ? rates : NULL;
}

/* ibsim's: w is in lanes, and s and e are PortInfo's codes for speeds. */
static bool read_option(Reader *reader, HcaPlanLink *link, char key,
                        const char *value)
{
    static const char *const basic[] = {
        [1] = "SDR", [2] = "DDR", [4] = "QDR", [8] = NULL
    };
    static const char *const extended[] = {
        [1] = "FDR", [2] = "EDR", [4] = "HDR", [8] = "NDR"
    };
    unsigned code = decimal(value);
    const char *speed = code < G_N_ELEMENTS(basic)
                            ? (key == 's' ? basic : extended)[code]
                            : NULL;

    if (key == 'w') {
        link->width = find_rate(hca_widths, value);
        return link->width ||
               REFUSE(reader, "w=%s is no width: use 1, 2, 4, 8 or 12", value);
    }
    if (!speed) {
        return (key == 'e' && !code) ||
               REFUSE(reader,
                      "%c=%s is no speed: use s=1, 2 or 4, or e=1, 2, 4 or 8",
                      key, value);
    }
    if (key == 'e' || !link->speed || !link->speed->extended_codes) {
        link->speed = find_rate(hca_speeds, speed);
    }
    return true;
}

static bool read_options(Reader *reader, HcaPlanLink *link, const char *text)
{
    for (;;) {
        g_auto(GStrv) option = match(reader, LINK_OPTION, text);

        if (!option) {
            return true;
        }
        if (!read_option(reader, link, g_ascii_tolower(option[1][0]),
                         option[2])) {
            return false;
        }
        text = strstr(text, option[0]) + strlen(option[0]);
    }
}

static void read_link_comment(Reader *reader, HcaPlanLink *link,
                              const char *comment)
{
    g_auto(GStrv) lid = match(reader, LID_COMMENT, comment);
    g_auto(GStrv) rate = match(reader, RATE_COMMENT, comment);

    if (lid) {
        link->lid = unicast_lid(lid[1]);
    }
    if (rate) {
        /* FDR10 is a vendor's variety of QDR, and PortInfo shows it as that. */
        bool fdr10 = g_str_has_prefix(comment + strlen(rate[0]), "10");

        link->width = find_rate(hca_widths, rate[1]);
        link->speed = find_rate(hca_speeds, fdr10 ? "QDR" : rate[2]);
    }
}

static bool read_port(Reader *reader, GStrv groups)
{
    HcaPlanLink link = {
        .node = reader->node,
        .port = decimal(groups[1]),
        .guid = hex(groups[2]),
        .peer = keep_name(reader, groups[3]),
        .peer_port = decimal(groups[4]),
        .peer_guid = hex(groups[5]),
        .source = reader->source,
    };

    if (!link.node || reader->settings.type) {
        return REFUSE(reader,
                      "a port needs a Switch, Ca or Hca line before it");
    }
    read_link_comment(reader, &link, groups[7]);
    if (!read_options(reader, &link, groups[6])) {
        return false;
    }
    g_array_append_val(reader->links, link);
    return true;
}

static bool read_file(Reader *reader, const char *path);

static bool read_include(Reader *reader, GStrv groups)
{
    g_autofree char *directory = g_path_get_dirname(reader->source.file);
    g_autofree char *beside = g_build_filename(directory, groups[1], NULL);
    HcaSource source = reader->source;
    bool done;

    if (reader->depth == MAX_INCLUDE_DEPTH || ++reader->files > MAX_FILES) {
        return REFUSE(
            reader,
            "more than %u includes, or %u within each other: does a file include itself?",
            MAX_FILES, MAX_INCLUDE_DEPTH);
    }
    reader->depth++;
    done = read_file(reader, !g_path_is_absolute(groups[1]) &&
                                     g_file_test(beside, G_FILE_TEST_EXISTS)
                                 ? beside
                                 : groups[1]);
    reader->depth--;
    reader->source = source;
    return done;
}

static bool read_command(Reader *reader, GStrv groups)
{
    g_ptr_array_add(
        reader->topology->warnings,
        g_strdup_printf("%s:%u: ibsim's console commands have no effect here",
                        reader->source.file, reader->source.line));
    return true;
}

static bool read_line(Reader *reader, const char *start, size_t length)
{
    static bool (*const readers[LINE_KINDS])(Reader *, GStrv) = {
        [LINE_IGNORED] = read_nothing, [LINE_SETTING] = read_setting,
        [LINE_NODE] = read_node,       [LINE_PORT] = read_port,
        [LINE_INCLUDE] = read_include, [LINE_COMMAND] = read_command,
    };
    g_autofree char *copy = NULL;
    g_autofree char *shown = NULL;
    const char *line;

    if (length > MAX_LINE || memchr(start, 0, length)) {
        return REFUSE(reader, "this is not text, or a line of over %u bytes",
                      MAX_LINE);
    }
    copy = g_strndup(start, length);
    line = copy;
    /* Files that were joined have it in the middle too. */
    while (g_str_has_prefix(line, UTF8_MARK)) {
        line += strlen(UTF8_MARK);
    }
    for (Pattern kind = 0; kind < LINE_KINDS; kind++) {
        g_auto(GStrv) groups = match(reader, kind, line);

        if (groups) {
            return readers[kind](reader, groups);
        }
    }
    shown = g_utf8_make_valid(line, (gssize)strnlen(line, 80));
    return REFUSE(
        reader,
        "cannot read '%s': a node is like Switch 8 \"name\", and a port like [1] \"peer\"[2]",
        shown);
}

static bool read_lines(Reader *reader, const char *text, size_t length)
{
    for (size_t start = 0, end = 0; start < length; start = end) {
        while (end < length && text[end] != '\r' && text[end] != '\n') {
            end++;
        }
        if (!read_line(reader, text + start, end - start)) {
            return false;
        }
        /* LF, CR, CRLF, and the CR CR LF of a file that was converted twice. */
        for (size_t next = end; next < length && next < end + 3; next++) {
            if (text[next] != '\r') {
                end = text[next] == '\n' ? next : end;
                break;
            }
        }
        end++;
        reader->source.line++;
    }
    return true;
}

static bool read_text(Reader *reader, const char *file, const char *text,
                      size_t length)
{
    g_autofree char *converted = NULL;

    reader->source = (HcaSource){ keep(reader, file), 1 };
    if (length >= 2 &&
        (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2))) {
        converted = g_convert(text, (gssize)length, "UTF-8", "UTF-16", NULL,
                              &length, NULL);
        text = converted;
        if (!text) {
            return REFUSE(reader, "this is broken UTF-16: save it as UTF-8");
        }
    }
    return read_lines(reader, text, length);
}

/* Returns what went wrong, if anything. It reads pipes as well. */
static const char *slurp(Reader *reader, const char *path, GString *text)
{
    FILE *file = fopen(path, "rbe");
    const char *problem = NULL;
    char block[BUFSIZ];
    size_t count = sizeof(block);

    if (!file) {
        return g_strerror(errno);
    }
    while (count == sizeof(block) && reader->bytes <= HCA_TOPOLOGY_MAX_BYTES) {
        count = fread(block, 1, sizeof(block), file);
        reader->bytes += count;
        g_string_append_len(text, block, (gssize)count);
    }
    if (ferror(file)) {
        problem = g_strerror(errno);
    } else if (reader->bytes > HCA_TOPOLOGY_MAX_BYTES) {
        problem = "a topology has at most 64 MiB";
    }
    fclose(file);
    return problem;
}

static bool read_file(Reader *reader, const char *path)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *problem = slurp(reader, path, text);

    if (!problem) {
        return read_text(reader, path, text->str, text->len);
    }
    if (reader->depth) {
        return REFUSE(reader, "cannot include %s: %s", path, problem);
    }
    g_set_error(reader->error, HCA_TOPOLOGY_ERROR, 0, "%s: %s", path, problem);
    return false;
}

static void start(Reader *reader, GError **error)
{
    HcaTopology *topology = g_new(HcaTopology, 1);

    *topology = (HcaTopology){
        .nodes = g_ptr_array_new_with_free_func(g_free),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .strings = g_string_chunk_new(MAX_LINE),
    };
    *reader = (Reader){
        .topology = topology,
        .links = g_array_new(false, false, sizeof(HcaPlanLink)),
        .error = error,
    };
    for (Pattern i = 0; i < PATTERNS; i++) {
        g_auto(GStrv) words = g_strsplit(patterns[i], " ", -1);
        g_autofree char *pattern = g_strjoinv(BLANKS, words);

        reader->patterns[i] = g_regex_new(
            pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);
    }
}

static HcaTopology *finish(Reader *reader, bool read)
{
    if (read && (!reader->node || reader->settings.type)) {
        read = REFUSE(reader,
                      "the file ends where a Switch, Ca or Hca line is due");
    }
    if (!read || !hca_topology_complete(reader->topology, reader->links,
                                        reader->error)) {
        g_clear_pointer(&reader->topology, hca_topology_free);
    }
    for (Pattern i = 0; i < PATTERNS; i++) {
        g_regex_unref(reader->patterns[i]);
    }
    g_array_unref(reader->links);
    return reader->topology;
}

HcaTopology *hca_topology_load(const char *path, GError **error)
{
    Reader reader;

    start(&reader, error);
    return finish(&reader, read_file(&reader, path));
}

HcaTopology *hca_topology_parse(const char *file, const char *text,
                                size_t length, GError **error)
{
    Reader reader;

    start(&reader, error);
    return finish(&reader, read_text(&reader, file, text, length));
}
