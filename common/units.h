/* units.h - durations, sizes and counts as people type and read them. */
#pragma once

#include "common/error.h"

#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* 90s, 1.5h, 1h30m, 30d, 6mo, 1y, and Slurm's 01:00:00 and 2-00:00:00. A year is 365 days, and a
 * month a twelfth of that. A bare number is refused, and so is 12M: minutes or months? */
int units_parse_duration(const char *text, uint64_t *ns, struct error *err);

/* For a setting that is usually months long, where 12m is as unclear as 12M. */
int units_parse_long_duration(const char *text, uint64_t *ns, struct error *err);

/* 4096B, 500M, 100GB, 1.5 TiB, in any letter case. K, KB and so on are powers of 1000;
 * KiB and so on, of 1024. A bare number is refused. */
int units_parse_size(const char *text, uint64_t *bytes, struct error *err);

int units_parse_count(const char *text, uint64_t *count, struct error *err);

/* Returned by value, so that units_duration(x).text can be an argument of printf. */
struct quantity {
    char text[32];
};

struct quantity units_duration(double seconds); /* 850 us, 12.3 ms, 4.21 s, 3m 05s, 4h 02m */
struct quantity units_days(double seconds);     /* the same, but 2.5 days, 365 days */
struct quantity units_size(double bytes);       /* 512 B, 60.1 MB */
struct quantity units_rate(double bytes_per_s); /* 1.25 GB/s */
struct quantity units_count(uint64_t count);    /* 17,000,000 */
