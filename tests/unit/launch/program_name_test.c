#include "client/launch/program_name.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

/* The executable is the line's first word, unless one is given. */
static void expect_under(const char *executable, const char *line, const char *expected)
{
    char arguments[512] = {0}, path[128];
    for (size_t i = 0; line[i]; i++)
        arguments[i] = (char)(line[i] == ' ' ? '\0' : line[i]);
    snprintf(path, sizeof path, "%.100s", executable ? executable : arguments);
    program_name_script_in(arguments, executable != NULL, path, sizeof path);
    cr_expect_str_eq(path, expected, "%s gave %s", line, path);
}

static void expect(const char *line, const char *expected)
{
    expect_under(NULL, line, expected);
}

Test(program_name, python_scripts_and_modules)
{
    expect("/usr/bin/python3.11 /home/ada/a.py secret", "a.py");
    expect("python3.13t -u -X dev -Wignore -OO a.py -m secret", "a.py");
    expect("python3 -uBX dev --check-hash-based-pycs always -- -a.py", "-a.py");
    expect("pypy3.9-c app/ secret", "app");
    expect("python3 -m pkg.solver secret", "pkg.solver");
    expect("python3 -umpkg a.py", "pkg");
}

Test(program_name, modules_that_run_others)
{
    expect("python3 -m mpi4py a.py secret", "a.py");
    expect("python3 -m mpi4py -rc threads=0 -m pkg secret", "pkg");
    expect("python3 -m mpi4py.futures a.py", "a.py");
    expect("python3 -m cProfile -o out.prof -m mpi4py a.py", "a.py");
    expect("python3 -m mpi4py.bench ringtest", "mpi4py.bench");
    expect("python3 -m mpi4py -c secret more", "mpi4py");
}

Test(program_name, other_interpreters)
{
    expect("julia --project -t 4 -O3 --color=yes --sysimage s.so a.jl secret", "a.jl");
    expect("julia -O 3 -g 2 a.jl secret", "a.jl");
    expect("R --no-echo --no-restore --file=dir/a.R --args secret", "a.R");
    expect("perl5.36.0 -w -I lib -Mstrict a.pl secret", "a.pl");
    expect("ruby3.1 -r mpi a.rb secret", "a.rb");
    expect("java -Xmx2g -Dkey=secret -cp lib org.Main secret", "org.Main");
    expect("java -jar lib/a.jar secret", "a.jar");
}

Test(program_name, code_arguments_and_values_are_never_a_name)
{
    expect("python3 -c secret more", "python3");
    expect("python3 -uc secret", "python3");
    expect("python3 - secret", "python3");
    expect("python3 /dev/fd/63 secret", "python3");
    expect("python3 --unheard-of secret a.py", "python3");
    expect("python3 -Z secret a.py", "python3");
    expect("python3 -X", "python3");
    expect("python3 -m", "python3");
    expect("python3", "python3");
    expect("perl -we secret more", "perl");
    expect("julia --eval=secret more", "julia");
    expect("R --no-echo --args secret", "R");
    expect("R --vanilla secret", "R");
    expect("perl -0777ne secret more", "perl");
    expect("perl -de secret", "perl");
    expect("ruby -W0e secret", "ruby");
    expect("julia --ev=code secret", "julia");
    expect("java @secret more", "java");
    expect("./julia 1024 secret", "./julia");
    expect("./julia2d secret", "./julia2d");
    expect("./model secret", "./model");
    expect("./python_solver secret", "./python_solver");
    expect("./julia3d_set secret", "./julia3d_set");
}

Test(program_name, an_interpreter_under_the_loader)
{
    expect_under("/usr/bin/python3.11", "ld.so --library-path lib python3 -u a.py secret", "a.py");
    expect_under("/home/ada/model", "ld.so ./model secret", "/home/ada/model");
}
