/* html_tables.h - the descriptions of tables, as the page's scripts read them.
 * Each is a new array, in the order of the page; NULL if out of memory. */
#pragma once

#include <jansson.h>

json_t *html_tables_of_report(void);
json_t *html_tables_of_comparison(void);
