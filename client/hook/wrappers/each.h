/* each.h - applies a macro to each role in a row of proto/functions.def. */
#pragma once

#define COMMA() ,
#define NOTHING()

/* EACH(f, between, a, b) is f(2, a) between() f(1, b). */
#define EACH(f, between, ...) BY_COUNT(EACH_, __VA_ARGS__)(f, between, __VA_ARGS__)

/* BY_COUNT(name_, a, b) is name_2. */
#define BY_COUNT(stem, ...) \
    COUNTED_NAME(stem, __VA_ARGS__, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define COUNTED_NAME(stem, a, b, c, d, e, f, g, h, i, j, k, l, m, count, ...) stem##count

#define EACH_1(f, between, role) f(1, role)
#define EACH_2(f, between, role, ...) f(2, role) between() EACH_1(f, between, __VA_ARGS__)
#define EACH_3(f, between, role, ...) f(3, role) between() EACH_2(f, between, __VA_ARGS__)
#define EACH_4(f, between, role, ...) f(4, role) between() EACH_3(f, between, __VA_ARGS__)
#define EACH_5(f, between, role, ...) f(5, role) between() EACH_4(f, between, __VA_ARGS__)
#define EACH_6(f, between, role, ...) f(6, role) between() EACH_5(f, between, __VA_ARGS__)
#define EACH_7(f, between, role, ...) f(7, role) between() EACH_6(f, between, __VA_ARGS__)
#define EACH_8(f, between, role, ...) f(8, role) between() EACH_7(f, between, __VA_ARGS__)
#define EACH_9(f, between, role, ...) f(9, role) between() EACH_8(f, between, __VA_ARGS__)
#define EACH_10(f, between, role, ...) f(10, role) between() EACH_9(f, between, __VA_ARGS__)
#define EACH_11(f, between, role, ...) f(11, role) between() EACH_10(f, between, __VA_ARGS__)
#define EACH_12(f, between, role, ...) f(12, role) between() EACH_11(f, between, __VA_ARGS__)
#define EACH_13(f, between, role, ...) f(13, role) between() EACH_12(f, between, __VA_ARGS__)
