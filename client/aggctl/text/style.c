#include "client/aggctl/text/style.h"

#include "client/aggctl/text/prose.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80, USUAL_LINES = 24 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* ssh passes on the names of locales that this machine may lack, so the name comes first. */
static bool is_utf8_locale(void)
{
    const char *name = *variable("LC_ALL")     ? variable("LC_ALL")
                       : *variable("LC_CTYPE") ? variable("LC_CTYPE")
                                               : variable("LANG");
    if (strcasestr(name, "utf-8") || strcasestr(name, "utf8"))
        return true;
    locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
    if (!locale)
        return false;
    const bool is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return is_utf8;
}

struct style style_of(FILE *out)
{
    struct style style = {.columns = PROSE_COLUMNS};
    if (!isatty(fileno(out)))
        return style;
    struct winsize size = {0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    style.screen_columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
    style.screen_lines = size.ws_row ? size.ws_row : USUAL_LINES;
    style.charts = true;
    style.cursor = *variable("TERM") && strcmp(variable("TERM"), "dumb") != 0;
    style.colour = style.cursor && !*variable("NO_COLOR");
    style.unicode = is_utf8_locale();
    return style;
}

const char *style_colour(const struct style *style, enum colour colour)
{
    static const char *const sequences[] = {
        [COLOUR_PLAIN] = "\033[0m", [COLOUR_STRONG] = "\033[1m", [COLOUR_COMPUTE] = "\033[36m",
        [COLOUR_MPI] = "\033[33m",  [COLOUR_WAIT] = "\033[35m",  [COLOUR_ALARM] = "\033[1;31m",
    };
    return style->colour ? sequences[colour] : "";
}
