/* html.c - users' text reaches the page only inside a block of JSON with no '<' in it, and the
 * policy lets nothing run or load but our one script and style sheet, named by their hashes. */
#include "client/aggctl/views/html.h"

#include "aggregatord/analysis/views/name_list.h"
#include "aggregatord/analysis/views/view.h"
#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/views/flame.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/html_tables.h"
#include "client/aggctl/views/output_file.h"

#include <math.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <strings.h>

#define HTML_FILE_START "<!DOCTYPE html>"

enum {
    MOST_ROWS = 300,
    MOST_HEATMAPS = 3, /* in a comparison; one takes up to a megabyte */
    DIGITS = 12,       /* enough for a date in seconds */
};

static const unsigned char script[] = {
#include "page_script.inc"
    0};

static const unsigned char style[] = {
#include "page_style.inc"
    0};

static bool holds_page(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return (suffix && (strcasecmp(suffix, ".html") == 0 || strcasecmp(suffix, ".htm") == 0)) ||
           output_file_starts_with(path, HTML_FILE_START);
}

static const struct output_kind page = {"an HTML page", "report.html", holds_page};

struct option_spec html_option(const char **path)
{
    return (struct option_spec){
        "output", OPTION_TEXT, path, "FILE", "write one HTML page; - is standard output", 'o'};
}

enum exit_status html_check(const char *path, const char *format_name, struct error *err)
{
    if (path && format_name) {
        error_describe(err, "-o writes HTML; for a file of %s, leave it out and use '> FILE'",
                       format_name);
        return EXIT_USAGE;
    }
    return !path || output_file_check(path, &page, err) == 0 ? EXIT_DONE : EXIT_FAILED;
}

static bool is_binned(const char *key)
{
    for (size_t v = 0; views[v]; v++)
        if (views[v]->is_binned && name_list_has(views[v]->keys, key))
            return true;
    return false;
}

/* How far, up or down, any side of a comparison's row is from the first. */
static double change_of(const json_t *row)
{
    const json_t *ratios = json_object_get(row, "ratios");
    double most = 0;
    for (size_t i = 0; i < json_array_size(ratios); i++) {
        const json_t *ratio = json_array_get(ratios, i);
        if (json_is_number(ratio))
            most = fmax(most, fabs(log(json_number_value(ratio))));
    }
    return most;
}

static double slowest_compute_s(const json_t *row)
{
    return json_number_value(json_object_get(row, "compute_max_s"));
}

/* Nodes and programs come in the order of their ranks, so they are sorted by weight. Other tables
 * have their top rows first, and all their rows weigh 0. */
static json_t *top_rows(const char *key, const json_t *table)
{
    const bool by_change = field_get(json_array_get(table, 0), "ratios") &&
                           (strstr(key, "node") || strstr(key, "program"));
    json_t *rows = table_sort_rows(table, by_change ? change_of : slowest_compute_s);
    while (json_array_size(rows) > MOST_ROWS)
        json_array_remove(rows, json_array_size(rows) - 1);
    return rows;
}

static int cut_tables(json_t *document, struct error *err)
{
    json_t *changes = json_object();
    int result = 0;
    const char *key;
    json_t *table;
    json_object_foreach(document, key, table) {
        if (json_array_size(table) <= MOST_ROWS || is_binned(key))
            continue;
        char count_key[64];
        snprintf(count_key, sizeof count_key, "%s_left_out", key);
        const uint64_t cut = field_count(document, count_key) + json_array_size(table) - MOST_ROWS;
        result |= json_object_set_new(changes, key, top_rows(key, table));
        result |= json_object_set_new(changes, count_key, json_integer((json_int_t)cut));
    }
    result |= json_object_update_new(document, changes);
    return result == 0 ? 0 : error_set(err, "out of memory");
}

struct hash {
    unsigned char base64[(SHA256_DIGEST_LENGTH + 2) / 3 * 4 + 1];
};

static int hash_of(const unsigned char *text, size_t length, struct hash *hash)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!EVP_Digest(text, length, digest, NULL, EVP_sha256(), NULL))
        return -1;
    EVP_EncodeBlock(hash->base64, digest, sizeof digest);
    return 0;
}

/* In JSON a '<' can only be inside a string, where its escape means the same. */
static int print_inert(const char *json, size_t size, void *out)
{
    for (const char *bracket; (bracket = memchr(json, '<', size));) {
        const size_t before = (size_t)(bracket - json);
        fwrite(json, 1, before, out);
        fputs("\\u003c", out);
        json += before + 1;
        size -= before + 1;
    }
    return fwrite(json, 1, size, out) == size ? 0 : -1;
}

static int print_page(FILE *out, const void *document)
{
    struct hash of_script, of_style;
    if (hash_of(script, sizeof script - 1, &of_script) != 0 ||
        hash_of(style, sizeof style - 1, &of_style) != 0)
        return -1;
    fprintf(out,
            HTML_FILE_START
            "\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'sha256-%s'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'; "
            "require-trusted-types-for 'script'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta name=\"generator\" content=\"mpiwatch " MPIWATCH_VERSION "\">\n"
            "<title>mpiwatch</title>\n<style>%s</style>\n</head>\n<body>\n"
            "<p id=\"undrawn\">This mpiwatch report is drawn by a script. If it does not appear, "
            "save the file and open it in a browser with JavaScript turned on.</p>\n"
            "<script type=\"application/json\" id=\"data\">",
            of_script.base64, of_style.base64, style);
    if (json_dump_callback(document, print_inert, out,
                           JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(DIGITS)) != 0)
        return -1;
    fprintf(out, "</script>\n<script type=\"module\">%s</script>\n</body>\n</html>\n", script);
    return 0;
}

/* Takes the reference to `tables`, which describes the page's tables. */
static int write_page(const char *path, json_t *document, json_t *tables, struct error *err)
{
    if (json_object_set_new(document, "tables", tables) != 0)
        return error_set(err, "out of memory");
    return output_file_write(path, &page, print_page, document, err);
}

/* The page draws frames only in its flame graphs. */
static int fold_frames(json_t *report, struct error *err)
{
    if (json_object_set_new(report, "flame", flame_tree(report)) != 0)
        return error_set(err, "out of memory");
    size_t p;
    json_t *path;
    json_array_foreach(field_get(report, "paths"), p, path) {
        json_object_del(path, "frames");
        json_object_del(path, "path");
    }
    return 0;
}

int html_write_report(const char *path, json_t *report, struct error *err)
{
    json_object_del(report, "run_list"); /* a page that is passed on tells of its own run alone */
    if (hotspots_resolve(report, false, err) != 0 || sites_resolve(report, err) != 0 ||
        fold_frames(report, err) != 0 || cut_tables(report, err) != 0)
        return -1;
    return write_page(path, report, html_tables_of_report(), err);
}

int html_write_comparison(const char *path, json_t *comparison, const json_t *reports,
                          struct error *err)
{
    const bool has_room = json_array_size(reports) <= MOST_HEATMAPS;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        json_t *pictures = json_pack("{sO* sO*}", "throughput", field_get(report, "throughput"),
                                     "heatmap", has_room ? field_get(report, "heatmap") : NULL);
        if (json_object_update_new(json_array_get(field_get(comparison, "sides"), i), pictures))
            return error_set(err, "out of memory");
    }
    if (cut_tables(comparison, err) != 0)
        return -1;
    return write_page(path, comparison, html_tables_of_comparison(), err);
}
