/* empty.c - a library with no code. It takes the place of ours when the package is removed, since
 * the loader complains to the user about each entry of LD_PRELOAD that it cannot find. */
