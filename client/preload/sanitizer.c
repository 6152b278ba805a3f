/* sanitizer.c - a program built with GCC's AddressSanitizer refuses to start behind any preload, in
 * case that replaces malloc. We do not, and say so through the runtime's own hook for defaults. A
 * program's definition of it comes before ours, and ASAN_OPTIONS overrides both. */

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
