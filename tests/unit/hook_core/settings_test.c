#include "client/hook/base/settings.h"

#include "proto/offer.h"

#include <criterion/criterion.h>
#include <stdio.h>

static struct hook_settings settings;

#define READ(...) settings_read(&settings, (char *[]){__VA_ARGS__, NULL})

Test(settings, values_work_as_people_type_them)
{
    READ("PATH=/bin", "MPIWATCH_DISABLE= Yes\r\n", "MPIWATCH_NAME= a b ", "MPIWATCH_SOCKET=@x",
         "MPIWATCH_DIR=out", "MPIWATCH_BROKEN");
    cr_assert(settings.disabled);
    cr_assert_str_eq(settings.name, "a b");
    cr_assert_str_eq(settings.socket, "@x");
    cr_assert_str_empty(settings.ignored);
    settings_read(&settings, NULL);
    cr_assert_not(settings.disabled);
}

Test(settings, bad_ones_leave_the_defaults_and_are_named)
{
    char socket[200];
    snprintf(socket, sizeof socket, "MPIWATCH_SOCKET=%0108d", 0);
    READ("MPIWATCH_DISABLE=-1", "MPIWATCH_JOB= ", socket, "MPIWATCH_LABLE=secret");
    cr_assert_not(settings.disabled);
    cr_assert_str_eq(settings.socket, OFFER_DEFAULT_SOCKET);
    cr_assert_str_eq(settings.ignored, "MPIWATCH_DISABLE is neither 1 nor 0\n"
                                       "MPIWATCH_JOB is empty\n"
                                       "MPIWATCH_SOCKET is longer than 107 bytes\n"
                                       "MPIWATCH_LABLE is not a setting of this version");
}

Test(settings, too_many_complaints_end_with_a_whole_line)
{
    char *environment[100] = {0};
    for (int i = 0; i < 99; i++)
        environment[i] = "MPIWATCH_NAME=";
    settings_read(&settings, environment);
    cr_assert_str_eq(strrchr(settings.ignored, '\n'), "\nMPIWATCH_NAME is empty");
}
