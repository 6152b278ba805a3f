#include "client/aggctl/symbols/demangle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): cxxabi.h is not C
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

enum { LONGEST_SYMBOL = 1024 }; /* the demangler recurses */

static void cut_parameters(char *name)
{
    size_t depth = 0;
    for (char *at = strrchr(name, ')'); at && at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0) {
            *at = '\0';
            return;
        }
    }
}

/* Only a template's name starts with a return type. Spaces and brackets after "operator" are part
 * of the name. */
static const char *skip_return_type(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && strncmp(at, "operator", strlen("operator")) != 0; at++) {
        depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
        if (*at == ' ' && depth == 0 && strncmp(at, " const::", strlen(" const::")) != 0)
            start = at + 1;
    }
    return start;
}

static bool from_cpp(const char *symbol, char *out, size_t size)
{
    int status;
    char *name = strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    if (!name)
        return false;
    cut_parameters(name);
    snprintf(out, size, "%s", skip_return_type(name));
    free(name);
    return true;
}

static bool from_fortran(const char *symbol, char *out, size_t size)
{
    /* How GNU, Intel and LLVM mangle a module's procedure. LLVM's markers are its only capitals. */
    static const struct {
        const char *prefix, *joint, *suffix;
    } schemes[] = {{"__", "_MOD_", ""}, {"", "_mp_", "_"}, {"_QM", "P", ""}};
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++) {
        if (strncmp(symbol, schemes[i].prefix, strlen(schemes[i].prefix)) != 0)
            continue;
        const char *module = symbol + strlen(schemes[i].prefix);
        const char *joint = strstr(module, schemes[i].joint);
        const char *procedure = joint ? joint + strlen(schemes[i].joint) : "";
        const int length = (int)strlen(procedure) - (int)strlen(schemes[i].suffix);
        if (length > 0 && strcmp(procedure + length, schemes[i].suffix) == 0) {
            snprintf(out, size, "%.*s::%.*s", (int)(joint - module), module, length, procedure);
            return true;
        }
    }
    return false;
}

bool demangle(const char *symbol, char *out, size_t size)
{
    char bare[LONGEST_SYMBOL];
    const size_t stem = strcspn(symbol, ".@");
    snprintf(bare, sizeof bare, "%.*s", stem && stem < sizeof bare ? (int)stem : LONGEST_SYMBOL - 1,
             symbol);
    if (from_cpp(bare, out, size) || from_fortran(bare, out, size))
        return true;
    snprintf(out, size, "%s", bare);
    return false;
}
