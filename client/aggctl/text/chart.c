#include "client/aggctl/text/chart.h"

#include "client/aggctl/text/field.h"

#include <math.h>

enum { EIGHTHS = 8, WIDEST_STEP = 4 };

static size_t steps_of(double share, size_t steps)
{
    return (size_t)round(fmin(fmax(share, 0), 1) * (double)steps);
}

static void repeat(FILE *out, const char *glyph, size_t count)
{
    while (count-- > 0)
        fputs(glyph, out);
}

void chart_bar(FILE *out, const struct style *style, double share, size_t width)
{
    static const char *const tips[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const size_t eighths =
        style->unicode ? steps_of(share, width * EIGHTHS) : steps_of(share, width) * EIGHTHS;
    fputs(style_colour(style, COLOUR_MPI), out);
    repeat(out, style->unicode ? "█" : "#", eighths / EIGHTHS);
    fprintf(out, "%s%s", tips[eighths % EIGHTHS], style_colour(style, COLOUR_PLAIN));
    repeat(out, style->unicode ? "·" : ".", width - (eighths + EIGHTHS - 1) / EIGHTHS);
}

void chart_split(FILE *out, const struct style *style, double mpi, double wait, size_t width)
{
    const bool is_split = !isnan(wait);
    const size_t compute_end = steps_of(1 - mpi, width);
    const size_t wait_end = is_split ? steps_of(1 - mpi + fmax(wait, 0), width) : compute_end;
    const struct {
        const char *name, *glyph;
        enum colour colour;
        size_t width;
    } parts[] = {
        {"compute", style->unicode ? "█" : "#", COLOUR_COMPUTE, compute_end},
        {is_split ? "wait" : NULL, style->unicode ? "░" : "-", COLOUR_WAIT, wait_end - compute_end},
        {is_split ? "other MPI" : "MPI", style->unicode ? "▒" : "=", COLOUR_MPI, width - wait_end},
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        fputs(style_colour(style, parts[i].colour), out);
        repeat(out, parts[i].glyph, parts[i].width);
    }
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (parts[i].name)
            fprintf(out, "  %s%s%s %s", style_colour(style, parts[i].colour), parts[i].glyph,
                    style_colour(style, COLOUR_PLAIN), parts[i].name);
}

static double highest_in(const struct series *series, size_t column, size_t width)
{
    const size_t count = json_array_size(series->rows);
    const size_t first = column * count / width, end = (column + 1) * count / width;
    double highest = NAN;
    for (size_t i = first; i == first || i < end; i++) {
        const json_t *value = field_get(json_array_get(series->rows, i), series->key);
        if (json_is_number(value))
            highest = fmax(highest, json_number_value(value));
    }
    return highest;
}

void chart_sparkline(FILE *out, const struct style *style, const struct series *series,
                     size_t width)
{
    static const char *const blocks[EIGHTHS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[EIGHTHS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    fputs(style_colour(style, series->colour), out);
    for (size_t column = 0; column < width; column++) {
        const double value = highest_in(series, column, width);
        const size_t level = series->full > 0 ? steps_of(value / series->full, EIGHTHS - 1) : 0;
        fputs(isnan(value) ? " " : style->unicode ? blocks[level] : marks[level], out);
    }
    fputs(style_colour(style, COLOUR_PLAIN), out);
}

size_t chart_width(const json_t *rows, size_t room)
{
    const size_t count = json_array_size(rows);
    if (count == 0 || count >= room)
        return count ? room : 0;
    return count * (room / count < WIDEST_STEP ? room / count : WIDEST_STEP);
}
