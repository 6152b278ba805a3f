/* program_name.c - arguments may be secret, so a word is taken for the script only if all options
 * before it are known. One that is not may or may not take the next word, and the search ends. */
#include "client/launch/program_name.h"

#include "client/launch/ancestors.h"
#include "common/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Lists have their items between spaces. An option of any list may also be given as NAME=VALUE,
 * and a letter with its value attached. */
struct syntax {
    const char *names;
    const char *flags;
    const char *with_value;
    const char *with_suffix; /* letters that take the rest of their word, but never the next */
    const char *with_script;
    const char *with_module;
    const char *with_code;
    const char *script_end; /* if set, an operand that does not end so is only an argument */
    bool lacks_operand;
};

#define PYTHON_MODULE_AND_CODE .with_module = " -m ", .with_code = " -c "

static const struct syntax interpreters[] = {
    {" python pypy platform-python ", " -b -B -d -E -i -I -O -P -q -R -s -S -t -u -v -x ",
     " -W -X --check-hash-based-pycs ", PYTHON_MODULE_AND_CODE},
    /* "julia" is also a common name for programs that draw a Julia set, so a script must end in
     * .jl. */
    {" julia ", " -i -q --quiet --interactive --project --optimize --code-coverage ",
     " -t -p -J -C -H -L -O -g --threads --procs --sysimage --cpu-target --home --load"
     " --machine-file ",
     .with_code = " -e -E -m --eval --print --module ", .script_end = ".jl"},
    /* Rscript becomes R --no-echo --no-restore --file=SCRIPT --args ARGUMENTS. */
    {" R ",
     " -q -s --quiet --silent --slave --no-echo --vanilla --save --no-save --restore --no-restore"
     " --no-restore-data --no-restore-history --no-environ --no-site-file --no-init-file"
     " --no-readline --verbose ",
     " -g --gui --encoding ", .with_script = " -f --file ", .with_code = " -e --args ",
     .lacks_operand = true},
    /* Not -0, -C, -d, -D or Ruby's -W: more options may follow in their word, as in -0777ne. */
    {" perl ", " -a -c -f -n -p -s -S -t -T -U -w -W -X -l ", " -I ", " -F -i -m -M -x ",
     .with_code = " -e -E "},
    {" ruby ", " -a -d -l -n -p -s -S -v -w --jit --yjit ", " -C -E -I -r ", " -F -i -x ",
     .with_code = " -e "},
    {" java ", " -ea -da -esa -dsa -server -client --enable-preview ",
     " -cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports ",
     " -D -X ", .with_script = " -jar ", .with_module = " -m --module "},
};

/* Python's modules that run another script or module. */
static const struct syntax runners[] = {
    {" mpi4py mpi4py.run mpi4py.futures ", " -mpe --mpe -vt --vt ",
     " -rc --rc -p -profile --profile ", PYTHON_MODULE_AND_CODE},
    {" cProfile profile ", .with_value = " -o -s --outfile --sort ", .with_module = " -m "},
    {" pdb ", .with_value = " -c --command ", .with_module = " -m "},
};

static const struct syntax loader = {.flags = " --inhibit-cache ",
                                     .with_value =
                                         " --library-path --inhibit-rpath --audit --preload --argv0"
                                         " --glibc-hwcaps-prepend --glibc-hwcaps-mask "};

static const struct syntax *find_syntax(const struct syntax *table, size_t count, const char *name,
                                        size_t length)
{
    for (size_t i = 0; i < count; i++)
        if (text_is_listed(table[i].names, name, length))
            return &table[i];
    return NULL;
}

/* A version may follow the name, as in python3.13t. */
static const struct syntax *interpreter_of(const char *path)
{
    const char *name = basename(path);
    const size_t length = strcspn(name, "0123456789");
    const char *suffix = name + length + strspn(name + length, "0123456789.");
    if (*suffix && *suffix != '-' && strlen(suffix) > 2)
        return NULL;
    return find_syntax(interpreters, sizeof interpreters / sizeof *interpreters, name, length);
}

enum role { UNKNOWN, FLAG, VALUE, SUFFIX, SCRIPT, MODULE, CODE };

static enum role role_of(const struct syntax *syntax, const char *option, size_t length)
{
    const char *const lists[] = {[FLAG] = syntax->flags,         [VALUE] = syntax->with_value,
                                 [SUFFIX] = syntax->with_suffix, [SCRIPT] = syntax->with_script,
                                 [MODULE] = syntax->with_module, [CODE] = syntax->with_code};
    for (enum role role = FLAG; role <= CODE; role++)
        if (lists[role] && text_is_listed(lists[role], option, length))
            return role;
    return UNKNOWN;
}

struct word {
    enum role role;
    const char *value; /* NULL if the word has none in it */
};

static struct word read_option(const struct syntax *syntax, const char *text)
{
    const size_t length = strcspn(text, "=");
    const char *value = text[length] ? text + length + 1 : NULL;
    const enum role whole = role_of(syntax, text, length);
    if (whole != UNKNOWN || text[1] == '-')
        return (struct word){whole == UNKNOWN && value ? FLAG : whole, value};
    enum role role = UNKNOWN;
    for (text++; *text; text++) {
        role = role_of(syntax, (const char[]){'-', *text}, 2);
        if (role != FLAG)
            return (struct word){role, text[1] ? text + 1 : NULL};
    }
    return (struct word){role, NULL};
}

static const char *after(const char *word)
{
    return *word ? word + strlen(word) + 1 : word;
}

/* Java reads more words from @FILE. */
static bool is_script(const struct syntax *syntax, const char *operand)
{
    const char *end = strrchr(operand, '.');
    return !syntax->lacks_operand && *operand != '@' &&
           (!syntax->script_end || (end && strcmp(end, syntax->script_end) == 0));
}

/* The SCRIPT or MODULE that the words after `word` name; else UNKNOWN. */
static struct word find_operand(const struct syntax *syntax, const char *word)
{
    for (word = after(word); *word == '-' && strcmp(word, "--") != 0; word = after(word)) {
        struct word option = read_option(syntax, word);
        if (option.role == UNKNOWN || option.role == CODE)
            return (struct word){UNKNOWN, NULL};
        if (!option.value && option.role != FLAG && option.role != SUFFIX)
            option.value = word = after(word);
        if (option.role == SCRIPT || option.role == MODULE)
            return option;
    }
    word = *word == '-' ? after(word) : word;
    return is_script(syntax, word) ? (struct word){SCRIPT, word} : (struct word){UNKNOWN, NULL};
}

/* A script may also be a folder. One that comes from a stream has no name. */
static void take_name(const char *script, char *out, size_t size)
{
    size_t end = strlen(script);
    while (end > 0 && script[end - 1] == '/')
        end--;
    const char *slash = memrchr(script, '/', end);
    const char *name = slash ? slash + 1 : script;
    const size_t length = (size_t)(script + end - name);
    if (length > 0 && !text_is_listed(" - . .. ", name, length) &&
        strncmp(script, "/dev/fd/", strlen("/dev/fd/")) != 0 && strcmp(script, "/dev/stdin") != 0)
        snprintf(out, size, "%.*s", (int)length, name);
}

void program_name_script_in(const char *arguments, bool under_loader, char *path, size_t size)
{
    const struct syntax *syntax = interpreter_of(path);
    const char *word = under_loader ? find_operand(&loader, arguments).value : arguments;
    while (syntax && word) {
        const struct word operand = find_operand(syntax, word);
        word = operand.value;
        if (!word)
            return;
        take_name(word, path, size);
        syntax = operand.role == MODULE
                     ? find_syntax(runners, sizeof runners / sizeof *runners, word, strlen(word))
                     : NULL;
    }
}

void program_name_script(char *path, size_t size)
{
    if (!interpreter_of(path))
        return;
    char arguments[8192];
    const size_t length = ancestor_arguments(getpid(), arguments, sizeof arguments);
    char *whole_end = memrchr(arguments, '\0', length);
    if (!whole_end)
        return;
    whole_end[1] = '\0';
    program_name_script_in(arguments, getauxval(AT_BASE) == 0, path, size);
}
